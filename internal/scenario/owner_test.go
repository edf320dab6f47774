package scenario

import (
	"testing"
	"time"

	"konverge/internal/sandbox"
	"konverge/internal/sandbox/cloudcontrol"
)

// One worker is parked before each of its calls in turn, while a second takes the same key to Ready.
func TestTwoWorkersMakeOneObject(t *testing.T) {
	t.Parallel()
	for skip := range 12 {
		w := NewWorld(t, sandbox.Options{})
		w.AddFault(sandbox.Fault{On: sandbox.OnMessage, Mode: sandbox.Duplicate, Delay: time.Second, Count: 1})
		w.AddFault(sandbox.Fault{Caller: "reconcile", Mode: sandbox.Delay, Delay: 30 * time.Second, Skip: skip, Count: 1})
		w.Upload("v.yaml", Manifest("EC2VPC", "v", `{cidrBlock: 10.0.0.0/16}`))
		w.Advance(time.Minute)
		w.Expect("EC2VPC/v", "Ready")
		if changes := w.Changes(); len(changes) != 1 {
			t.Fatalf("made twice, with a worker parked at call %d: %v", skip, changes)
		}
	}
}

// Two records adopt one object at once. The first is parked between asking who
// owns it and saving, so that only the claim's conditional write can part them.
func TestAnObjectHasOneOwner(t *testing.T) {
	t.Parallel()
	for _, parked := range []time.Duration{time.Millisecond, 20 * time.Second} {
		w := NewWorld(t, sandbox.Options{Parameters: shortGrace})
		vpc, err := w.CloudControl().Create(cloudcontrol.Home("AWS::EC2::VPC"), cloudcontrol.Model{"CidrBlock": "10.0.0.0/16"})
		w.Must(err)
		w.AddFault(sandbox.Fault{Caller: "reconcile", Operation: "GetItem", Body: "#claim#", Mode: sandbox.Delay, When: sandbox.After, Delay: parked, Count: 1})
		for _, name := range []string{"a", "b"} {
			w.Upload(name+".yaml", Manifest("EC2VPC", name, `{cidrBlock: 10.0.0.0/16}`, "adopt: "+vpc.Identifier))
			w.Advance(2 * time.Second)
		}
		w.Advance(time.Minute)
		owner, other := "a", "b"
		if parked > time.Second {
			owner, other = other, owner
		}
		w.Expect("EC2VPC/"+owner, "Ready")
		w.Expect("EC2VPC/"+other, "AlreadyExists", "managed by .*EC2VPC/"+owner)
		w.Remove(other + ".yaml")
		w.Settle()
		if changes := w.Changes(); len(changes) > 0 {
			t.Fatalf("removing the loser did %v", changes)
		}
	}
}
