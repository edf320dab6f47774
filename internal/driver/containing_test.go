package driver_test

import (
	"fmt"
	"testing"

	"konverge/internal/resource"
	"konverge/internal/sandbox"
	"konverge/internal/sandbox/cloudcontrol"
	"konverge/internal/schema"
)

const retainedGroup = "Logs: {Type: AWS::Logs::LogGroup, DeletionPolicy: Retain, Properties: {LogGroupName: app}}"

// expectIn checks which stack contains the object called "app".
func (m *managed) expectIn(stackID string) {
	m.t.Helper()
	got, err := m.open().ContainingStack(m.t.Context(), "app")
	check(m.t, err)
	if got != stackID {
		m.t.Fatalf("it is in the stack %q, not %q", got, stackID)
	}
}

func TestAStackContainsWhatItImportsUntilItLetsGo(t *testing.T) {
	a := newAccount(t)
	group, stack := a.manage("LogsLogGroup"), a.manage(schema.KindStack)
	group.apply("logGroupName: app")
	stack.apply(stackSpec(aTopic))
	group.expectIn("")

	plan := stack.apply(stackSpec(aTopic+", "+retainedGroup) + ", importExistingResources: true")
	expectParts(t, plan, "Logs Import app ")
	group.expectIn(stack.object().Identifier)

	plan = stack.apply(stackSpec(aTopic))
	expectParts(t, plan, "Logs Remove app Retain")
	group.expectIn("")
	if seen := group.observe("logGroupName: app", false); seen.Missing || seen.Change != nil {
		t.Fatalf("the log group did not come through unchanged: %+v", seen)
	}
}

func TestANewStackImportsAndADeletedOneContainsNothing(t *testing.T) {
	a := newAccount(t)
	group, stack := a.manage("LogsLogGroup"), a.manage(schema.KindStack)
	group.apply("logGroupName: app")
	expectParts(t, stack.apply(stackSpec(retainedGroup)+", importExistingResources: true"), "Logs Import app ")
	group.expectIn(stack.object().Identifier)

	stack.run(stack.open(), &resource.Operation{Verb: resource.VerbDelete, Object: stack.object()}, stack.deletion())
	group.expectIn("")
}

func TestAStackDoesNotContainANamesakeOfAnotherType(t *testing.T) {
	a := newAccount(t)
	a.manage(schema.KindStack).apply(stackSpec(retainedGroup))
	bucket := a.manage("S3Bucket")
	bucket.apply("bucketName: app")
	bucket.expectIn("")
}

func TestAStackContainsMoreThanItsFirstHundredResources(t *testing.T) {
	a := newAccount(t)
	resources := retainedGroup
	for i := range 100 {
		resources += fmt.Sprintf(", A%d: {Type: AWS::CloudFormation::WaitConditionHandle}", i)
	}
	stack := a.manage(schema.KindStack)
	stack.apply(stackSpec(resources))
	a.manage("LogsLogGroup").expectIn(stack.object().Identifier)
}

func TestARoleThatMayNotAskGoesByTheStackTag(t *testing.T) {
	a := newAccount(t)
	group := a.manage("LogsLogGroup")
	group.apply("logGroupName: app")
	a.AddFault(sandbox.Fault{Operation: "DescribeStackResources", Code: "AccessDenied", Status: 403})
	group.expectIn("")

	check(t, a.CloudControl().Edit(cloudcontrol.Home("AWS::Logs::LogGroup"), "app", func(model cloudcontrol.Model) {
		model["Tags"] = []any{cloudcontrol.Model{"Key": "aws:cloudformation:stack-id", "Value": "the-stack"}}
	}))
	group.expectIn("the-stack")
}

func TestAFailedLookForAStackIsNoAnswer(t *testing.T) {
	a := newAccount(t)
	a.AddFault(sandbox.Fault{Operation: "DescribeStackResources", Code: "Throttling", Status: 400})
	if stackID, err := a.manage("LogsLogGroup").open().ContainingStack(t.Context(), "app"); err == nil {
		t.Fatalf("the answer was %q", stackID)
	}
}
