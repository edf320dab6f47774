package scenario

import (
	"slices"
	"strings"
	"testing"
	"time"

	"konverge/internal/sandbox"
	"konverge/internal/sandbox/cloudcontrol"
)

// AWS does not say whether these codes pass. If one does, the resource must get
// there by itself; if it lasts, the retries must stay cheap and the code must show.
func TestUndocumentedCodes(t *testing.T) {
	handler := func(w *World, code string) { w.CloudControl().Fail(cloudcontrol.Script{Code: code}) }
	call := func(w *World, code string) { w.Fault(sandbox.Fault{Operation: "CreateChangeSet", Code: code}) }
	vpc, stack := Manifest("EC2VPC", "v", `{cidrBlock: 10.0.0.0/16}`), stackManifest(queuesTemplate(1, "A"), "")
	for _, c := range []struct {
		code, name, manifest string
		fail                 func(*World, string)
	}{
		{"ServiceTimeout", "EC2VPC/v", vpc, handler},
		{"UnauthorizedTaggingOperation", "EC2VPC/v", vpc, handler},
		{"Throttling", appStack, stack, call},
		{"ThrottlingException", appStack, stack, call},
		{"SomeNewWayToThrottle", appStack, stack, call},
	} {
		t.Run(c.code, func(t *testing.T) {
			t.Parallel()
			w := NewWorld(t, sandbox.Options{})
			c.fail(w, c.code)
			w.Upload("a.yaml", c.manifest)
			w.Advance(40 * time.Minute)
			if state, tries := w.Record(c.name).State, w.Count(":Create(Resource|ChangeSet)$"); !strings.Contains(state.Message, c.code) || tries > 20 {
				t.Fatalf("after %d tries it is %s: %s", tries, state.Reason, state.Message)
			}
			w.ClearFaults()
			w.CloudControl().ClearScripts()
			w.Advance(35 * time.Minute)
			w.Expect(c.name, "Created")
			if changes := w.Changes(); len(changes) != 1 {
				t.Fatalf("konverge did %v", changes)
			}
		})
	}
}

// sends reports whether a function makes a call with some text in its body.
func (w *World) sends(operation, text string, during func()) bool {
	start := len(w.Calls())
	w.AddFault(sandbox.Fault{Operation: operation, Body: text, Mode: sandbox.Delay, Delay: time.Millisecond})
	during()
	w.Advance(10 * time.Second)
	return slices.ContainsFunc(w.CallsSince(start), func(call sandbox.Call) bool { return call.Faulted })
}

// The SDK documents these defaults, and neither is what konverge wants.
func TestDoubtfulDefaultsAreNotReliedOn(t *testing.T) {
	t.Parallel()
	for more, want := range map[string]bool{"": true, "onStackFailure: DELETE": false} {
		w := NewWorld(t, sandbox.Options{})
		w.Upload("c.yaml", Manifest("CloudFormationChangeSet", "c", `{stackName: app, changeSetName: c, changeSetType: CREATE, templateBody: "Resources: {T: {Type: AWS::SNS::Topic}}", `+more+`}`))
		w.Settle()
		sent := w.sends("ExecuteChangeSet", "DisableRollback=false", func() { w.prints("approved", "approve", "CloudFormationChangeSet/c", "--yes") })
		if sent != want || w.stackStatus() != "CREATE_COMPLETE" {
			t.Errorf("with %q, DisableRollback was sent: %t, and the stack is %s", more, sent, w.stackStatus())
		}
	}
	w := NewWorld(t, sandbox.Options{})
	if !w.sends("ListTypes", "ProvisioningType=IMMUTABLE", func() { w.Upload("k.yaml", Manifest("BrandNewKind", "k", `{}`)) }) {
		t.Error("the types with no update handler were not listed")
	}
}
