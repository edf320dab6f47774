package scenario

import (
	"testing"
	"time"

	"konverge/internal/sandbox"
	"konverge/internal/sandbox/cloudcontrol"
)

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
