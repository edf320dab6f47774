package scenario

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"konverge/internal/api"
	"konverge/internal/resource"
	"konverge/internal/sandbox"
	"konverge/internal/sandbox/cloudcontrol"
)

const appStack = "CloudFormationStack/app"

// queuesTemplate has a queue of each name.
func queuesTemplate(timeout int, names ...string) string {
	text := "Resources:\n"
	for _, name := range names {
		text += fmt.Sprintf("  %s: {Type: AWS::SQS::Queue, DeletionPolicy: %s, Properties: {QueueName: %[1]s, VisibilityTimeout: %[3]d}}\n",
			name, map[bool]string{false: "Delete", true: "Retain"}[name == "Kept"], timeout)
	}
	return text
}

func stackManifest(template, more string, annotations ...string) string {
	return Manifest("CloudFormationStack", "app", fmt.Sprintf("{stackName: app, templateBody: %q, %s}", template, more), annotations...)
}

func (w *World) stackStatus() types.StackStatus {
	out, err := w.CloudFormation().DescribeStacks(ctx, &cloudformation.DescribeStacksInput{StackName: new("app")})
	if err != nil {
		return types.StackStatusDeleteComplete
	}
	return out.Stacks[0].StackStatus
}

// TestStackStatuses takes a stack to each status by hand, and then has konverge adopt it.
func TestStackStatuses(t *testing.T) {
	const latency = 20 * time.Second
	type move = func(*World)
	name, retry := new("app"), new(true)
	fail := func(operation string, count int) move {
		return func(w *World) {
			w.CloudControl().Fail(cloudcontrol.Script{Operation: operation, Contains: `"B"`, Count: count, Message: "B is broken"})
		}
	}
	done := func(w *World) { w.Advance(latency) }
	create := func(keep *bool) move {
		return func(w *World) {
			_, err := w.CloudFormation().CreateStack(ctx, &cloudformation.CreateStackInput{StackName: name, TemplateBody: new(queuesTemplate(1, "A", "B")), DisableRollback: keep})
			w.Must(err)
		}
	}
	made := func(w *World) { create(nil)(w); done(w) }
	update := func(keep *bool) move {
		return func(w *World) {
			_, err := w.CloudFormation().UpdateStack(ctx, &cloudformation.UpdateStackInput{StackName: name, TemplateBody: new(queuesTemplate(2, "A", "B")), DisableRollback: keep})
			w.Must(err)
		}
	}
	remove := func(w *World) {
		_, err := w.CloudFormation().DeleteStack(ctx, &cloudformation.DeleteStackInput{StackName: name})
		w.Must(err)
	}
	propose := func(kind types.ChangeSetType) move {
		return func(w *World) {
			_, err := w.CloudControl().Create(cloudcontrol.Home("AWS::SQS::Queue"), cloudcontrol.Model{"QueueName": "Kept"})
			w.Must(err)
			_, err = w.CloudFormation().CreateChangeSet(ctx, &cloudformation.CreateChangeSetInput{
				StackName: name, ChangeSetName: name, ChangeSetType: kind, ImportExistingResources: new(true), TemplateBody: new(queuesTemplate(2, "A", "B", "Kept")),
			})
			w.Must(err)
			done(w)
		}
	}
	imports := func(w *World) {
		propose(types.ChangeSetTypeUpdate)(w)
		_, err := w.CloudFormation().ExecuteChangeSet(ctx, &cloudformation.ExecuteChangeSetInput{StackName: name, ChangeSetName: name})
		w.Must(err)
	}
	// Each outcome is a reason and a pattern for its message.
	updated, dead := []string{"Updated"}, []string{"Error", "B .*B is broken"}
	cases := map[types.StackStatus]struct {
		moves   []move
		outcome []string
	}{
		"REVIEW_IN_PROGRESS":                           {[]move{propose(types.ChangeSetTypeCreate)}, []string{"Created"}},
		"CREATE_IN_PROGRESS":                           {[]move{create(nil)}, updated},
		"CREATE_COMPLETE":                              {[]move{create(nil)}, updated},
		"CREATE_FAILED":                                {[]move{fail("CREATE", 1), create(retry)}, updated},
		"ROLLBACK_IN_PROGRESS":                         {[]move{fail("CREATE", 1), create(nil)}, dead},
		"ROLLBACK_COMPLETE":                            {[]move{fail("CREATE", 1), create(nil)}, dead},
		"ROLLBACK_FAILED":                              {[]move{fail("CREATE", 1), failEveryDelete, create(nil)}, []string{"Error", "B is broken.*; then A .*DELETE_FAILED"}},
		"UPDATE_IN_PROGRESS":                           {[]move{made, update(nil)}, updated},
		"UPDATE_COMPLETE_CLEANUP_IN_PROGRESS":          {[]move{made, update(nil)}, updated},
		"UPDATE_COMPLETE":                              {[]move{made, update(nil)}, updated},
		"UPDATE_FAILED":                                {[]move{made, fail("UPDATE", 1), update(retry)}, updated},
		"UPDATE_ROLLBACK_IN_PROGRESS":                  {[]move{made, fail("UPDATE", 1), update(nil)}, updated},
		"UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS": {[]move{made, fail("UPDATE", 1), update(nil)}, updated},
		"UPDATE_ROLLBACK_COMPLETE":                     {[]move{made, fail("UPDATE", 1), update(nil)}, updated},
		"UPDATE_ROLLBACK_FAILED":                       {[]move{made, fail("UPDATE", 2), update(nil)}, dead},
		"IMPORT_IN_PROGRESS":                           {[]move{made, imports}, updated},
		"IMPORT_COMPLETE":                              {[]move{made, imports}, updated},
		"IMPORT_ROLLBACK_IN_PROGRESS":                  {[]move{made, fail("UPDATE", 1), imports}, updated},
		"IMPORT_ROLLBACK_COMPLETE":                     {[]move{made, fail("UPDATE", 1), imports}, updated},
		"IMPORT_ROLLBACK_FAILED":                       {[]move{made, fail("UPDATE", 2), imports}, dead},
		"DELETE_IN_PROGRESS":                           {[]move{made, remove}, []string{"Created"}},
		"DELETE_FAILED":                                {[]move{made, fail("DELETE", 1), remove}, dead},
		"DELETE_COMPLETE":                              {[]move{made, remove}, []string{"Created"}},
	}
	for _, status := range types.StackStatus("").Values() {
		t.Run(string(status), func(t *testing.T) {
			t.Parallel()
			w, c := NewWorld(t, sandbox.Options{Latency: latency}), cases[status]
			for _, move := range c.moves {
				move(w)
			}
			for waited := time.Duration(0); w.stackStatus() != status; waited += time.Second {
				if w.Advance(time.Second); waited > latency {
					t.Fatalf("the stack is %s", w.stackStatus())
				}
			}
			w.Upload("app.yaml", stackManifest(queuesTemplate(3, "A", "B"), "", `adopt: "true"`))
			w.Advance(0)
			if status != types.StackStatusReviewInProgress && strings.HasSuffix(string(status), "_IN_PROGRESS") {
				w.Expect(appStack, "Updating", "did not start.*"+string(status))
			}
			w.Advance(time.Minute)
			w.Expect(appStack, c.outcome[0], c.outcome[1:]...)
			if n := w.Count("DeleteStack"); n > 0 {
				t.Fatal("a stack that konverge did not make was deleted")
			}
		})
	}
}

func failEveryDelete(w *World) {
	w.CloudControl().Fail(cloudcontrol.Script{Operation: cloudcontrol.Delete})
}

func TestStackOfOursWhoseRollbackFailedIsRebuilt(t *testing.T) {
	w := NewWorld(t, sandbox.Options{})
	w.CloudControl().Fail(cloudcontrol.Script{Operation: cloudcontrol.Create, Contains: `"B"`})
	failEveryDelete(w)
	w.Upload("app.yaml", stackManifest(queuesTemplate(1, "A", "B"), ""))
	w.Advance(5 * time.Second)
	w.Expect(appStack, "Error", "ROLLBACK_FAILED: B")
	w.Upload("app.yaml", stackManifest(queuesTemplate(2, "A", "B"), ""))
	w.Advance(5 * time.Second)
	w.Expect(appStack, "Error", "DELETE_FAILED: A")
	w.CloudControl().ClearScripts()
	w.Advance(3 * time.Minute)
	w.Expect(appStack, "Created")
}

func TestStackIsClaimedAfterAFailedLookup(t *testing.T) {
	w := NewWorld(t, sandbox.Options{})
	// The first lookup of a claim is for the name, and the second for the id. Three failures get past the SDK's retries.
	w.Fault(sandbox.Fault{Operation: "GetItem", Body: "claim", Caller: "reconcile", Skip: 1, Count: 3})
	w.Upload("app.yaml", stackManifest(queuesTemplate(1, "A"), ""))
	w.Advance(time.Minute)
	w.Expect(appStack, "Created")
	if !slices.ContainsFunc(w.Calls(), func(call sandbox.Call) bool { return call.Faulted }) {
		t.Fatal("the fault never struck")
	}
}

func TestStackImportsWhatExists(t *testing.T) {
	w := NewWorld(t, sandbox.Options{})
	_, err := w.CloudControl().Create(cloudcontrol.Home("AWS::SQS::Queue"), cloudcontrol.Model{"QueueName": "Kept"})
	w.Must(err)
	w.Upload("app.yaml", stackManifest(queuesTemplate(1, "A", "Kept"), "importExistingResources: true"))
	w.Advance(5 * time.Second)
	w.Expect(appStack, "Created")
	if changes := w.Changes(); len(changes) != 1 || !strings.HasSuffix(changes[0], "/A") {
		t.Fatalf("the changes were %q", changes)
	}
}

// A long operation is polled every 25 seconds, so only its event can end the wait at once.
func TestStackEventEndsTheWait(t *testing.T) {
	const latency = 5 * time.Minute
	lateness := func(events bool) time.Duration {
		w := NewWorld(t, sandbox.Options{Latency: latency})
		if !events {
			w.Fault(sandbox.Fault{On: "event", Source: "aws.cloudformation"})
		}
		w.Upload("app.yaml", stackManifest(queuesTemplate(1, "A"), ""))
		w.Advance(latency + 90*time.Second)
		w.Expect(appStack, "Created")
		calls := w.Calls()
		executed := calls[slices.IndexFunc(calls, func(call sandbox.Call) bool { return call.Operation == "ExecuteChangeSet" })].Time
		return w.Record(appStack).State.Since.Sub(executed.Add(latency))
	}
	if with, without := lateness(true), lateness(false); with != 0 || without <= 0 || without > 25*time.Second {
		t.Fatalf("Ready came %s late with events and %s without", with, without)
	}
}

// With no event and no poll in between, the stack's status is that of a later operation.
func TestStackPollTellsOurOperationFromALaterOne(t *testing.T) {
	w := NewWorld(t, sandbox.Options{})
	w.Upload("app.yaml", stackManifest(queuesTemplate(1, "A"), ""))
	w.Advance(5 * time.Second)
	w.CloudControl().Fail(cloudcontrol.Script{Operation: cloudcontrol.Update, Count: 1, Message: "ours failed"})
	w.Fault(sandbox.Fault{On: "event", Source: "aws.cloudformation"})
	w.Fault(sandbox.Fault{Operation: "ExecuteChangeSet", Mode: sandbox.Delay, When: sandbox.After, Delay: 20 * time.Second, Count: 1})
	w.Upload("app.yaml", stackManifest(queuesTemplate(2, "A"), ""))
	w.Advance(5 * time.Second)
	_, err := w.CloudFormation().UpdateStack(ctx, &cloudformation.UpdateStackInput{StackName: new("app"), TemplateBody: new(queuesTemplate(3, "A"))})
	w.Must(err)
	w.Advance(30 * time.Second)
	if w.stackStatus() != types.StackStatusUpdateComplete {
		t.Fatalf("the stack is %s", w.stackStatus())
	}
	w.Expect(appStack, "Error", "UPDATE_ROLLBACK_COMPLETE: A .*ours failed")
}

func TestStackPlanHasEveryPage(t *testing.T) {
	w := NewWorld(t, sandbox.Options{})
	var names []string
	for i := range 60 {
		names = append(names, fmt.Sprintf("Q%02d", i))
	}
	w.Upload("app.yaml", stackManifest(queuesTemplate(1, names...), "", "approval: destructive"))
	w.Advance(5 * time.Second)
	w.Expect(appStack, "Created")
	w.Upload("app.yaml", stackManifest(queuesTemplate(2, names[:59]...), "", "approval: destructive"))
	w.Advance(5 * time.Second)
	w.Expect(appStack, "AwaitingApproval")
	if parts := w.Record(appStack).Approval.Plan.Parts; len(parts) != 60 || parts[59].Action != "Remove" {
		t.Fatalf("the plan has %d parts", len(parts))
	}
}

func TestStackPlanThatCrashesLeavesNothing(t *testing.T) {
	for _, operation := range []string{"CreateChangeSet", "DeleteChangeSet", "DeleteStack"} {
		w := NewWorld(t, sandbox.Options{})
		w.Fault(sandbox.Fault{Caller: "request", Operation: operation, Mode: sandbox.Crash, When: sandbox.After, Count: 1})
		reply := w.Ask(api.Request{Verb: api.Plan, Files: []api.File{{Key: "app.yaml", Data: []byte(stackManifest(queuesTemplate(1, "A"), ""))}}})
		plan, err := resource.Decode[api.Reply](reply)
		w.Must(err)
		if len(plan.Forecasts) != 1 || len(plan.Forecasts[0].Parts) != 1 || len(w.Stacks()) > 0 {
			t.Fatalf("after a crash in %s the reply is %s, and AWS has %q", operation, reply, w.Stacks())
		}
	}
}

func TestStackCrashSweep(t *testing.T) {
	upload := func(manifest string) func(*World) { return func(w *World) { w.Upload("app.yaml", manifest) } }
	plain := upload(stackManifest(queuesTemplate(1, "A"), ""))
	for name, cycle := range map[string]LifeCycle{
		"create":    {Run: upload(stackManifest(queuesTemplate(1, "A"), "enableTerminationProtection: true"))},
		"update":    {Before: plain, Run: upload(stackManifest(queuesTemplate(1, "B"), "")), Options: sandbox.Options{ReplayConflicts: true}},
		"no change": {Before: plain, Run: upload(stackManifest(queuesTemplate(1, "A")+"# comment\n", ""))},
		"delete":    {Before: plain, Run: func(w *World) { w.Remove("app.yaml") }, Options: sandbox.Options{Parameters: map[string]string{"DeletionGraceSeconds": "0"}}},
		"approval": {Options: sandbox.Options{ReplayConflicts: true}, Run: func(w *World) {
			w.Upload("app.yaml", stackManifest(queuesTemplate(1, "A"), "", "approval: always"))
			w.Settle()
			w.Expect(appStack, "AwaitingApproval")
			w.Ask(api.Request{Verb: api.Approve, Items: w.stackItem("app")})
			for range 20 {
				if w.Record(appStack).State.Reason == resource.AwaitingApproval {
					w.Advance(15 * time.Second)
				}
			}
		}},
	} {
		if slowdown > 1 && name != "update" {
			continue
		}
		cycle.Extra = func(w *World) string {
			deployments := slices.DeleteFunc(w.Events(), func(event sandbox.Event) bool {
				return event.DetailType != "CloudFormation Stack Status Change" || !strings.Contains(string(event.Detail), "User Initiated")
			})
			return fmt.Sprint(w.Stacks(), len(deployments))
		}
		t.Run(name, func(t *testing.T) { CrashSweep(t, cycle) })
	}
}

func TestStackExample(t *testing.T) {
	w := NewWorld(t, sandbox.Options{})
	for _, name := range []string{"orders.template.yaml", "orders.yaml"} {
		text, err := os.ReadFile("../../examples/stacks/" + name)
		w.Must(err)
		w.Upload("stacks/"+name, string(text))
	}
	w.Advance(20 * time.Second)
	w.Expect("CloudFormationStack/orders", "Created")
	w.Expect("SSMParameter/orders-queue-url", "Created")
}

// TestStackOnMoto checks the driver against another reading of CloudFormation's API.
func TestStackOnMoto(t *testing.T) {
	server := os.Getenv("KONVERGE_MOTO")
	if server == "" {
		t.Skip("KONVERGE_MOTO does not hold the URL of a moto server")
	}
	// A server may outlive a run that failed, with its stacks.
	reset, err := http.Post(server+"/moto-api/reset", "", nil)
	if err != nil {
		t.Fatal(err)
	}
	reset.Body.Close()
	w := NewWorld(t, sandbox.Options{Forward: map[string]string{"cloudformation": server}, Parameters: map[string]string{"DeletionGraceSeconds": "0"}})
	// moto has no drift detection.
	manifest := func(template string) string { return stackManifest(template, "", "drift-policy: ignore") }
	push := func(template, reason string, status types.StackStatus) {
		t.Helper()
		w.Upload("app.yaml", manifest(template))
		w.Advance(10 * time.Second)
		w.Expect(appStack, reason)
		if got := w.stackStatus(); got != status {
			t.Fatalf("the stack is %s, not %s", got, status)
		}
	}
	first, second := queuesTemplate(1, "A"), queuesTemplate(1, "A", "B")
	reply := w.Ask(api.Request{Verb: api.Plan, Files: []api.File{{Key: "app.yaml", Data: []byte(manifest(first))}}})
	if plan, _ := resource.Decode[api.Reply](reply); len(plan.Forecasts) != 1 || len(plan.Forecasts[0].Parts) != 1 || len(w.Stacks()) > 0 {
		t.Fatalf("the plan is %s, and moto has %q", reply, w.Stacks())
	}
	push(first, "Created", types.StackStatusCreateComplete)
	push(second, "Updated", types.StackStatusUpdateComplete)
	push(second+"# comment\n", "Synced", types.StackStatusUpdateComplete)
	w.Remove("app.yaml")
	w.Advance(10 * time.Second)
	w.Expect(appStack, "Deleted")
	if stacks := w.Stacks(); len(stacks) > 0 {
		t.Fatalf("moto still has %q", stacks)
	}
}
