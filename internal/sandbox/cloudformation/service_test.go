package cloudformation_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"konverge/internal/sandbox"
	"konverge/internal/sandbox/cloudcontrol"
	"konverge/internal/sandbox/shipped"
)

const queues = "AWS::SQS::Queue"

var ctx = context.Background()

type account struct {
	*sandbox.Sandbox
	*cloudformation.Client
	t *testing.T
}

func open(t *testing.T, options sandbox.Options) account {
	options.Virtual, options.Latency = true, time.Second
	s, err := shipped.New(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return account{s, cloudformation.NewFromConfig(s.AWS()), t}
}

// ok checks a call, and lets its work finish.
func (a account) ok(_ any, err error) {
	a.t.Helper()
	if err != nil {
		a.t.Fatal(err)
	}
	a.Advance(time.Second)
}

func (a account) refused(err error, text string) {
	a.t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		a.t.Errorf("the error is %v, not %q", err, text)
	}
}

func (a account) stack(name string, status types.StackStatus) types.Stack {
	a.t.Helper()
	out, err := a.DescribeStacks(ctx, &cloudformation.DescribeStacksInput{StackName: &name})
	if a.ok(out, err); out.Stacks[0].StackStatus != status {
		a.t.Fatalf("%s is %s (%s), not %s", name, out.Stacks[0].StackStatus, aws.ToString(out.Stacks[0].StackStatusReason), status)
	}
	return out.Stacks[0]
}

func queue(timeout int) *string {
	return new(fmt.Sprintf(`{"Resources": {"Q": {"Type": %q, "Properties": {"QueueName": "q", "VisibilityTimeout": "%d"}}}}`, queues, timeout))
}

func TestEvaluation(t *testing.T) {
	a := open(t, sandbox.Options{})
	a.ok(a.CreateStack(ctx, &cloudformation.CreateStackInput{StackName: new("base"), TemplateBody: new(`
Resources: {H: {Type: AWS::CloudFormation::WaitConditionHandle}}
Outputs: {Zone: {Value: !Select [1, !GetAZs ""], Export: {Name: zone}}}`)}))
	a.ok(a.CreateStack(ctx, &cloudformation.CreateStackInput{StackName: new("app"), TemplateBody: new(`
Parameters: {Stage: {Type: String, Default: dev, NoEcho: true}}
Mappings: {Sizes: {dev: {Delay: 4}}}
Conditions: {Live: !Equals [!Ref Stage, live]}
Resources:
  A: {Type: AWS::SQS::Queue, DependsOn: B, Properties: {QueueName: !ImportValue zone, DelaySeconds: !FindInMap [Sizes, !Ref Stage, Delay]}}
  B: {Type: AWS::SQS::Queue, DeletionPolicy: Retain, Properties: {QueueName: b}}
  C: {Type: AWS::SQS::Queue, Condition: Live}
Outputs: {Summary: {Value: !Sub "${A.QueueName} ${A.DelaySeconds} ${Stage}"}}`)}))
	app := a.stack("app", types.StackStatusCreateComplete)
	if output, parameter := *app.Outputs[0].OutputValue, *app.Parameters[0].ParameterValue; output != "us-east-1b 4 dev" || parameter != "****" {
		t.Errorf("the output is %q and the parameter %q", output, parameter)
	}
	if made := a.CloudControl().History(); len(made) != 2 || !strings.HasSuffix(made[0].Identifier, "/b") {
		t.Errorf("it made %v", made)
	}
	_, err := a.DescribeStacks(ctx, &cloudformation.DescribeStacksInput{StackName: app.StackId}, func(o *cloudformation.Options) { o.Region = "eu-west-1" })
	a.refused(err, "does not exist")

	a.ok(a.DeleteStack(ctx, &cloudformation.DeleteStackInput{StackName: new("app")}))
	a.stack(*app.StackId, types.StackStatusDeleteComplete)
	_, err = a.DescribeStacks(ctx, &cloudformation.DescribeStacksInput{StackName: new("app")})
	a.refused(err, "Stack with id app does not exist")
	if left := a.CloudControl().List(cloudcontrol.Home(queues)); len(left) != 1 || left[0].Properties["QueueName"] != "b" {
		t.Errorf("it left %v", left)
	}
}

func TestRefusedTemplates(t *testing.T) {
	a := open(t, sandbox.Options{})
	for text, body := range map[string]string{
		"Requires capabilities : [CAPABILITY_NAMED_IAM]": "Resources: {R: {Type: AWS::IAM::Role, Properties: {RoleName: r}}}",
		"Unrecognized resource types":                    "Resources: {R: {Type: AWS::No::Such}}",
		"Circular dependency":                            "Resources: {R: {Type: AWS::SQS::Queue, DependsOn: R}}",
		"Unresolved resource dependencies [X]":           "Resources: {R: {Type: AWS::SQS::Queue, Properties: {QueueName: !Sub '${X}'}}}",
		"less than or equal to 51200":                    *queue(1) + strings.Repeat(" ", 51200),
		"NotModelled":                                    "Transform: Macro\nResources: {R: {Type: AWS::SQS::Queue}}",
	} {
		_, err := a.CreateStack(ctx, &cloudformation.CreateStackInput{StackName: new("app"), TemplateBody: &body, Capabilities: []types.Capability{"CAPABILITY_IAM"}})
		a.refused(err, text)
	}
}

func TestTokensAndProtection(t *testing.T) {
	for _, conflicts := range []bool{false, true} {
		a := open(t, sandbox.Options{ReplayConflicts: conflicts})
		in := &cloudformation.CreateStackInput{StackName: new("app"), TemplateBody: queue(1), ClientRequestToken: new("t"), EnableTerminationProtection: new(true)}
		a.ok(a.CreateStack(ctx, in))
		if _, err := a.CreateStack(ctx, in); (err != nil) != conflicts {
			t.Errorf("with ReplayConflicts %t, a replay gives %v", conflicts, err)
		}
		_, err := a.DeleteStack(ctx, &cloudformation.DeleteStackInput{StackName: in.StackName, ClientRequestToken: in.ClientRequestToken})
		a.refused(err, "TokenAlreadyExistsException")
		_, err = a.DeleteStack(ctx, &cloudformation.DeleteStackInput{StackName: in.StackName})
		a.refused(err, "cannot be deleted while TerminationProtection is enabled")
		_, err = a.UpdateStack(ctx, &cloudformation.UpdateStackInput{StackName: in.StackName, UsePreviousTemplate: new(true)})
		a.refused(err, "No updates are to be performed")
	}
}

func TestRollbackStack(t *testing.T) {
	a, name := open(t, sandbox.Options{}), new("app")
	a.ok(a.CreateStack(ctx, &cloudformation.CreateStackInput{StackName: name, TemplateBody: queue(1)}))
	a.CloudControl().Fail(cloudcontrol.Script{Count: 1, After: true})
	a.ok(a.UpdateStack(ctx, &cloudformation.UpdateStackInput{StackName: name, TemplateBody: queue(2), DisableRollback: new(true)}))
	a.stack("app", types.StackStatusUpdateFailed)
	_, err := a.UpdateStack(ctx, &cloudformation.UpdateStackInput{StackName: name, TemplateBody: queue(3)})
	a.refused(err, "disable-rollback")
	a.ok(a.RollbackStack(ctx, &cloudformation.RollbackStackInput{StackName: name}))
	a.stack("app", types.StackStatusUpdateRollbackComplete)
	if timeout := a.CloudControl().List(cloudcontrol.Home(queues))[0].Properties["VisibilityTimeout"]; fmt.Sprint(timeout) != "1" {
		t.Errorf("the timeout is %v", timeout)
	}
}

func TestDriftAwareChangeSet(t *testing.T) {
	a, name := open(t, sandbox.Options{}), new("app")
	a.ok(a.CreateStack(ctx, &cloudformation.CreateStackInput{StackName: name, TemplateBody: queue(1)}))
	live := a.CloudControl().List(cloudcontrol.Home(queues))[0]
	a.ok(nil, a.CloudControl().Edit(live.Target, live.Identifier, func(m cloudcontrol.Model) { m["VisibilityTimeout"], m["DelaySeconds"] = 2, 9 }))
	detection, err := a.DetectStackDrift(ctx, &cloudformation.DetectStackDriftInput{StackName: name})
	a.ok(detection, err)
	status, err := a.DescribeStackDriftDetectionStatus(ctx, &cloudformation.DescribeStackDriftDetectionStatusInput{StackDriftDetectionId: detection.StackDriftDetectionId})
	if a.ok(status, err); status.StackDriftStatus != types.StackDriftStatusDrifted {
		t.Errorf("the stack is %s", status.StackDriftStatus)
	}
	for i, c := range []struct {
		timeout int
		mode    types.DeploymentMode
		want    string
	}{{1, "", "FAILED"}, {1, "REVERT_DRIFT", "CREATE_COMPLETE Modify 2 1"}, {2, "REVERT_DRIFT", "CREATE_COMPLETE SyncWithActual 2 2"}} {
		set := new(fmt.Sprint("set", i))
		a.ok(a.CreateChangeSet(ctx, &cloudformation.CreateChangeSetInput{StackName: name, ChangeSetName: set, TemplateBody: queue(c.timeout), DeploymentMode: c.mode}))
		out, err := a.DescribeChangeSet(ctx, &cloudformation.DescribeChangeSetInput{StackName: name, ChangeSetName: set, IncludePropertyValues: new(true)})
		a.ok(out, err)
		got := string(out.Status)
		for _, change := range out.Changes {
			for _, detail := range change.ResourceChange.Details {
				got += fmt.Sprintf(" %s %s %s", detail.Target.AttributeChangeType, *detail.Target.BeforeValue, *detail.Target.AfterValue)
			}
		}
		if got != c.want {
			t.Errorf("%+v gives %q", c, got)
		}
	}
}
