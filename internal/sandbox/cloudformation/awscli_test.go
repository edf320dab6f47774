package cloudformation_test

import (
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"

	"konverge/internal/sandbox"
	"konverge/internal/sandbox/shipped"
)

func TestWithTheAWSCLI(t *testing.T) {
	cli := os.Getenv("KONVERGE_AWS_CLI")
	if cli == "" {
		t.Skip("KONVERGE_AWS_CLI is not set")
	}
	// With no latency, the CLI's waiters never sleep.
	s, err := shipped.New(sandbox.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	server := httptest.NewServer(s)
	defer server.Close()
	const deploy = "deploy --stack-name orders --template-file ../../../examples/stacks/orders.template.yaml "
	for _, step := range [][2]string{
		{deploy + "--tags team=checkout", "Successfully created/updated"},
		{deploy + "--parameter-overrides VisibilityTimeout=5", "Successfully created/updated"},
		{deploy + "--no-fail-on-empty-changeset", "No changes to deploy"},
		{"describe-stacks --stack-name orders", "123456789012/orders-incoming"},
		{"describe-stack-resources --stack-name orders", `"LogicalResourceId": "Failed"`},
		{"delete-stack --stack-name orders", ""},
		{"list-stacks --stack-status-filter DELETE_COMPLETE", `"StackName": "orders"`},
	} {
		run := exec.Command(cli, append([]string{"--endpoint-url", server.URL, "cloudformation"}, strings.Fields(step[0])...)...)
		run.Env = []string{
			"PATH=" + os.Getenv("PATH"), "HOME=" + os.Getenv("HOME"), "AWS_ENDPOINT_URL=" + server.URL, "AWS_DEFAULT_REGION=us-east-1",
			"AWS_ACCESS_KEY_ID=sandbox", "AWS_SECRET_ACCESS_KEY=sandbox", "AWS_EC2_METADATA_DISABLED=true",
			"AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
		}
		if out, err := run.CombinedOutput(); err != nil || !strings.Contains(string(out), step[1]) {
			t.Fatalf("aws cloudformation %s: %v, want %q in:\n%s", step[0], err, step[1], out)
		}
	}
}
