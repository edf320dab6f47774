package decide

import (
	"testing"
	"time"

	"konverge/internal/driver"
	"konverge/internal/resource"
)

var now = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

// situation is a Ready record whose spec has not changed, and a read that shows no difference.
type situation struct {
	r    *resource.Record
	want *Wanted
	seen driver.Observation
}

func settled() *situation {
	return &situation{
		r:    &resource.Record{Custody: resource.Custody{Object: &resource.Object{Identifier: "id-1"}, Applied: &resource.Applied{Digest: "spec"}}},
		want: &Wanted{Desired: driver.Desired{Digest: "spec"}, Policy: resource.Policy{Drift: resource.DriftCorrect}},
	}
}

var oneDifference = []resource.Difference{{Path: "size", Change: "Modify", Found: 1, Wanted: 2}}

type given func(*situation)

func differs(s *situation) {
	s.seen.Change = &driver.Change{Plan: resource.Plan{Differences: oneDifference}}
}
func immutable(s *situation)   { s.seen.Change.Replace = driver.CreateFirst }
func bestEffort(s *situation)  { s.seen.Change.BestEffort = true }
func edited(s *situation)      { s.want.Digest = "new spec" }
func gone(s *situation)        { s.seen.Missing = true }
func reporting(s *situation)   { s.want.Policy.Drift = resource.DriftReport }
func ignoring(s *situation)    { s.want.Policy.Drift = resource.DriftIgnore }
func justCreated(s *situation) { s.r.Written = &resource.Written{Verb: resource.VerbCreate, Tries: 1} }

func wrote(tries int, repair bool) given {
	return func(s *situation) {
		s.r.Written = &resource.Written{Verb: resource.VerbUpdate, Tries: tries, Repair: repair, Fixes: resource.Digest(oneDifference)}
	}
}

func reasonOf(err error) resource.Reason {
	if blocked, _ := resource.AsBlocked(err); blocked != nil {
		return blocked.Reason
	}
	return ""
}

func TestMaintain(t *testing.T) {
	for _, c := range []struct {
		name   string
		given  []given
		action Action
		stall  resource.Reason
		drift  bool
	}{
		{name: "as wanted", action: Confirm},
		{name: "the spec has changed", given: []given{edited, differs}, action: Apply},
		{name: "a new spec that AWS has already", given: []given{edited}, action: Confirm},
		{name: "drift", given: []given{differs}, action: Repair, drift: true},
		{name: "drift that is only reported", given: []given{differs, reporting}, action: Confirm, drift: true},
		{name: "drift that is ignored", given: []given{differs, ignoring}, action: Confirm},
		{name: "drift never replaces", given: []given{differs, immutable}, stall: resource.UpdateNotSupported, drift: true},
		{name: "a write fell short", given: []given{differs, reporting, wrote(1, false)}, action: Apply},
		{name: "two writes did nothing", given: []given{differs, wrote(2, false)}, stall: resource.NotConverging, drift: true},
		{name: "a repair that AWS may not make did nothing", given: []given{differs, bestEffort, wrote(1, true)}, action: Confirm, drift: true},
		{name: "deleted by hand", given: []given{gone}, action: Remake, drift: true},
		{name: "deleted by hand, and only reported", given: []given{gone, reporting}, stall: resource.NotFound, drift: true},
		{name: "deleted by hand, then edited", given: []given{gone, reporting, edited}, action: Remake},
		{name: "created and unreadable", given: []given{gone, justCreated}, action: RetryCreate},
		{name: "unreadable again and again", given: []given{gone, justCreated, func(s *situation) { s.r.Status.Attempt = 2 }}, stall: resource.NotFound},
		{name: "spent", given: []given{gone, edited, func(s *situation) { s.seen.Spent = true }}, action: StartOver},
		{name: "a failed create made nothing", given: []given{gone, func(s *situation) { s.r.Applied = nil }}, action: StartOver},
		{name: "it went with what it replaced", given: []given{gone, reporting, func(s *situation) { s.r.OutlivedRetired = true }}, action: StartOver},
		{name: "drift keeps coming back", given: []given{differs, func(s *situation) {
			for range 3 {
				s.r.Repairs.Add(oneDifference, now)
			}
		}}, action: Confirm, drift: true},
		{name: "another has taken its name", given: []given{func(s *situation) { s.r.Object.Lapsed = true }}, action: Remake},
		{name: "it reads as wanted after a failed create", given: []given{func(s *situation) {
			s.r.Failure = &resource.Failure{Reason: resource.Error, Verb: resource.VerbCreate, Cause: s.want.Cause()}
		}}, stall: resource.Error},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := settled()
			for _, set := range c.given {
				set(s)
			}
			move := Maintain(s.r, s.want, s.seen, now)
			if move.Action != c.action || reasonOf(move.Blocked) != c.stall || (len(move.Drift) > 0) != c.drift {
				t.Errorf("the move is %+v", move)
			}
		})
	}
}

func TestAcquire(t *testing.T) {
	exists, absent, unknown := driver.Found{Identifier: "id-1"}, driver.Found{Absent: true}, driver.Found{}
	byID, byName := resource.Policy{AdoptIdentifier: "id-1"}, resource.Policy{AdoptNamed: true}
	for _, c := range []struct {
		name   string
		r      resource.Record
		policy resource.Policy
		found  driver.Found
		how    Acquisition
		stall  resource.Reason
	}{
		{name: "nothing is there", found: absent, how: Create},
		{name: "there is no telling", found: unknown, how: Create},
		{name: "something is there", found: exists, how: Collide},
		{name: "adopt by identifier", policy: byID, found: exists, how: Adopt},
		{name: "adopt by name", policy: byName, found: exists, how: Adopt},
		{name: "the identifier names nothing", policy: byID, found: absent, stall: resource.NotFound},
		{name: "the name is free", policy: byName, found: absent, how: Create},
		{name: "the spec gives no name", policy: byName, found: unknown, stall: resource.InvalidSpec},
		{name: "it was adopted once, and is gone", r: resource.Record{Custody: resource.Custody{AdoptedAs: "id-1"}}, policy: byID, found: absent, how: Create},
		{name: "it is what the record replaced", r: resource.Record{Custody: resource.Custody{Retired: []resource.Object{{Identifier: "id-1"}}}}, found: exists, how: Restore},
		{name: "an earlier create may have made it", r: resource.Record{Failure: &resource.Failure{Reason: resource.CreateOutcomeUnknown}}, found: unknown, stall: resource.CreateOutcomeUnknown},
	} {
		if how, err := Acquire(&c.r, &Wanted{Policy: c.policy}, c.found); how != c.how || reasonOf(err) != c.stall {
			t.Errorf("%s: %v, %v", c.name, how, err)
		}
	}
}

func TestReplace(t *testing.T) {
	for _, c := range []struct {
		name     string
		order    driver.Replacement
		found    string
		deletion resource.DeletionPolicy
		how      Replacement
		stall    resource.Reason
	}{
		{name: "both can exist", order: driver.CreateFirst, how: CreateFirst},
		{name: "the type allows one", order: driver.DeleteFirst, how: DeleteFirst},
		{name: "the name stays", order: driver.CreateFirst, found: "id-1", how: DeleteFirst},
		{name: "the name is taken", order: driver.CreateFirst, found: "other", how: NameTaken},
		{name: "the name is the last one's", order: driver.CreateFirst, found: "id-0", how: SwapBack},
		{name: "abandon forbids deleting first", order: driver.DeleteFirst, deletion: resource.DeletionAbandon, stall: resource.UpdateNotSupported},
		{name: "a failed create is cleared even so", order: driver.Rebuild, deletion: resource.DeletionAbandon, how: Rebuild},
	} {
		s := settled()
		s.r.Retired = []resource.Object{{Identifier: "id-0"}}
		s.want.Policy.Deletion = c.deletion
		if how, err := Replace(s.r, s.want, driver.Change{Replace: c.order}, driver.Found{Identifier: c.found}); how != c.how || reasonOf(err) != c.stall {
			t.Errorf("%s: %v, %v", c.name, how, err)
		}
	}
}

func TestResend(t *testing.T) {
	const create, update = resource.VerbCreate, resource.VerbUpdate
	setback := func(retry resource.Retry, ago time.Duration) *resource.Failure {
		return &resource.Failure{Retry: retry, At: now.Add(-ago), RetryAt: now.Add(time.Second - ago)}
	}
	for _, c := range []struct {
		name              string
		verb              resource.Verb
		age               time.Duration
		setback           *resource.Failure
		doubt, superseded bool
		want              Resending
	}{
		{name: "its sender died", verb: create, age: time.Hour, doubt: true, want: Send},
		{name: "its sender died, and the spec has changed", verb: update, age: time.Hour, doubt: true, superseded: true, want: Send},
		{name: "just throttled", verb: create, setback: setback(resource.RetrySoon, 0), want: Wait},
		{name: "throttled a moment ago", verb: create, age: 2 * time.Second, setback: setback(resource.RetrySoon, 2*time.Second), want: Send},
		{name: "only throttled, for a while", verb: create, age: time.Minute, setback: setback(resource.RetrySoon, 2*time.Second), want: Redecide},
		{name: "only throttled, and superseded", verb: create, setback: setback(resource.RetrySoon, 0), superseded: true, want: Drop},
		{name: "a create in doubt outlives its spec", verb: create, age: time.Hour, setback: setback(resource.RetrySoon, time.Hour), doubt: true, superseded: true, want: Send},
		{name: "an update in doubt does not", verb: update, age: time.Hour, setback: setback(resource.RetrySoon, time.Hour), doubt: true, superseded: true, want: Drop},
		{name: "refused while another sender may run", verb: update, age: time.Minute, setback: setback(resource.RetryNever, 0), doubt: true, want: Wait},
		{name: "refused, and no sender can be running", verb: create, age: time.Hour, setback: setback(resource.RetryNever, time.Hour), doubt: true, want: Fail},
		{name: "a create's token has expired", verb: create, age: 36 * time.Hour, doubt: true, want: GiveUp},
		{name: "an update's token has expired", verb: update, age: 36 * time.Hour, doubt: true, want: Drop},
	} {
		op := &resource.Operation{Verb: c.verb, Reached: c.doubt, Call: resource.Call{SavedAt: now.Add(-c.age), Setback: c.setback, Doubt: c.doubt}}
		if got := Resend(&resource.Record{Operation: op}, c.superseded, now); got != c.want {
			t.Errorf("%s: %v, not %v", c.name, got, c.want)
		}
	}
}

func TestPointersAt(t *testing.T) {
	subnet := &resource.Record{Custody: resource.Custody{
		Target:  resource.Target{AccountID: "111111111111"},
		Object:  &resource.Object{Identifier: "subnet-1", Names: []string{"private"}},
		Applied: &resource.Applied{Model: resource.Fields{"VpcId": "vpc-1"}},
	}}
	for _, c := range []struct {
		section, field, value string
		points                bool
	}{
		{"status", "subnetId", "subnet-1", true},
		{"status", "arn", "arn:aws:ec2:us-east-1:111111111111:subnet/subnet-1", true},
		{"spec", "name", "private", true},
		{"spec", "cidrBlock", "10.0.0.0/24", false},
		{"status", "vpcId", "vpc-1", false},
		{"status", "ownerId", "111111111111", false},
		{"status", "state", "available", false},
	} {
		pointers := PointersAt(subnet, []string{c.section, c.field}, c.value, resource.Fields{"Setting": "uses " + c.value})
		if (len(pointers) > 0) != c.points {
			t.Errorf("%s.%s gives %v", c.section, c.field, pointers)
		}
	}
}

func TestAPointerLastsUntilAWSDropsIt(t *testing.T) {
	old := resource.Pointer{Object: resource.Key{Name: "old"}, Value: "dlq", In: []string{"RedrivePolicy"}}
	shows := func(value string) driver.Shows {
		return func(_ string, test func(string) bool) bool { return test(value) }
	}
	for _, c := range []struct {
		name    string
		action  Action
		shows   driver.Shows
		ignored []string
		kept    bool
	}{
		{name: "still shown", action: Confirm, shows: shows("arn:aws:sqs:::dlq"), kept: true},
		{name: "only a longer name is shown", action: Confirm, shows: shows("arn:aws:sqs:::dlq2")},
		{name: "a write is still to come", action: Apply, shows: shows(""), kept: true},
		{name: "the driver shows nothing", action: Confirm},
		{name: "the driver shows nothing, and the field is ignored", action: Confirm, ignored: []string{"redrivePolicy.maxReceiveCount"}, kept: true},
	} {
		pointers := PointersAfterRead([]resource.Pointer{old}, &Wanted{Policy: resource.Policy{IgnoreFields: c.ignored}}, c.shows, Move{Action: c.action})
		if (len(pointers) > 0) != c.kept {
			t.Errorf("%s: %v", c.name, pointers)
		}
	}
}
