package cli

import (
	"net/http"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
)

func (r *rig) setParameter(value string) {
	_, err := ssm.NewFromConfig(r.box.AWS()).PutParameter(r.Context(), &ssm.PutParameterInput{Name: aws.String("/delay"), Value: &value, Type: "String", Overwrite: aws.Bool(true)})
	r.must(err)
}

func TestAWaitCoversAChangedParameter(t *testing.T) {
	r := newRig(t)
	r.setParameter("1")
	r.write("a.yaml", queueManifest("a", `delaySeconds: "${{ ssm:/delay }}"`)+queues("b"))
	r.expect(0, "SQSQueue/a Created", "apply --wait .")
	r.expect(0, "SQSQueue/a Ready\n.*SQSQueue/b Ready\nDone in .*: 2 ready", "apply --wait .")
	r.expect(0, "^(.*(TIME|Creat).*\n)+$", "events SQSQueue/a")

	r.setParameter("2")
	allow := r.deny(http.MethodPut, "requests/")
	r.expect(0, "warning: without the right to plan", "apply --wait .")
	allow()
	r.expect(0, "SQSQueue/a Updated\nDone", "apply --wait .")
	if updates := r.count("UpdateResource"); updates != 1 {
		t.Fatalf("there were %d updates", updates)
	}
}

func TestAWaitCoversAChangedProvider(t *testing.T) {
	r := newRig(t)
	r.write("a.yaml", queues("a"))
	r.expect(0, "1 ready", "apply --wait .")
	for i, tag := range []string{"first", "second"} {
		r.write("p.yaml", declare("AWSProvider", "p", "{default: true, defaultTags: {env: "+tag+"}}"))
		r.expect(0, "SQSQueue/a Updated", "apply --wait .")
		if updates := r.count("UpdateResource"); updates != i+1 {
			t.Fatalf("there were %d updates after the %s tag", updates, tag)
		}
	}
}

func TestTheCheckOfAProviderThatLeadsElsewhereFailsTheWait(t *testing.T) {
	r := newRig(t)
	r.write("a.yaml", queues("a"))
	r.expect(0, "1 ready", "apply --wait .")
	r.write("p.yaml", declare("AWSProvider", "p", "{default: true, region: eu-west-1}"))
	r.expect(1, "SQSQueue/a is TargetChanged", "apply --wait .")
}
