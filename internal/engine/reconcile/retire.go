package reconcile

import (
	"context"
	"fmt"

	"konverge/internal/driver"
	"konverge/internal/engine/decide"
	"konverge/internal/engine/schedule"
	"konverge/internal/gate"
	"konverge/internal/resource"
)

// retire lets go of one replaced object, if any may go. The record is Ready meanwhile, or
// those that use the old object could not move on. The note says what is left, and why.
func retire(ctx context.Context, p pass, want *decide.Wanted) (out schedule.Outcome, note string, err error) {
	r := p.Record
	surplus := decide.Surplus(r)
	if len(surplus) == 0 {
		return schedule.Outcome{}, "", nil
	}
	if want.Policy.Deletion == resource.DeletionAbandon {
		return abandonRetired(ctx, p, surplus[0])
	}
	var free []resource.Object
	for _, object := range surplus {
		proposal := proposeRetiring(p, gate.ConsiderRetiring, object)
		proposal.Deletes = []resource.Object{object}
		err := p.admit(ctx, proposal)
		verdict, held := gate.AsVerdict(err)
		switch {
		case err == nil:
			free = append(free, object)
		case !held:
			return schedule.Outcome{}, "", err
		case verdict.Blocker.Code == resource.CodeSameObject:
			return handOver(ctx, p, object, verdict)
		case note == "":
			out, note, _ = kept(p, object, verdict)
		}
	}
	if len(free) == 0 {
		return out, note, nil
	}
	if failure := r.Failure; failure.Blocks(resource.RetireCause, p.Now()) {
		return schedule.Outcome{Due: failure.RetryAt}, "what it replaced is not yet deleted: " + failure.Message, nil
	}
	return deleteRetired(ctx, p, free)
}

func deleteRetired(ctx context.Context, p pass, objects []resource.Object) (schedule.Outcome, string, error) {
	object, change, err := nextToDelete(ctx, p, objects)
	if _, blocked := resource.AsBlocked(err); blocked || change.Last {
		return schedule.Outcome{}, fmt.Sprintf("the replaced %s is kept, since it is still in use", object.Identifier), nil
	}
	if err != nil {
		return schedule.Outcome{}, "", err
	}
	op := resource.Operation{Verb: resource.VerbDelete, Purpose: resource.PurposeRetire, Cause: resource.RetireCause, Object: object}
	write := p.newWrite(gate.Retire, op, change)
	write.Proposal.Basis = object.Identifier
	if change.Request.Action != "" {
		if yielded, err := p.yieldIfInStack(ctx, object.Identifier); yielded || err != nil {
			return schedule.Again(), "", err
		}
		write.Proposal.Deletes = []resource.Object{object}
		write.Proposal.Plan.Notes = append(write.Proposal.Plan.Notes, deletionNote(p.Record, object))
	}
	out, err := p.executor.Begin(ctx, p.Turn, write)
	if err != nil {
		return kept(p, object, err)
	}
	return out, "", nil
}

// handOver abandons a replaced object to another record that asks to adopt it.
func handOver(ctx context.Context, p pass, object resource.Object, verdict *gate.Verdict) (schedule.Outcome, string, error) {
	other, err := p.Table.Record(ctx, verdict.Other)
	if err != nil {
		return schedule.Outcome{}, "", err
	}
	if !gate.AsksToAdopt(other) {
		return kept(p, object, verdict)
	}
	out, note, err := abandonRetired(ctx, p, object)
	if out.Again {
		p.Record.WakeOthers(other.Key)
	}
	return out, note, err
}

func abandonRetired(ctx context.Context, p pass, object resource.Object) (schedule.Outcome, string, error) {
	proposal := proposeRetiring(p, gate.DropRetired, object)
	proposal.Plan = resource.Plan{Action: resource.ActionAbandon, Notes: []string{object.Identifier + " is left in AWS"}}
	if err := p.admit(ctx, proposal); err != nil {
		return kept(p, object, err)
	}
	p.Record.DropRetired(object.Identifier, resource.Abandoned, p.Now())
	return schedule.Again(), "", nil
}

func proposeRetiring(p pass, purpose gate.Purpose, object resource.Object) gate.Proposal {
	proposal := p.Propose(purpose)
	proposal.Cause = resource.RetireCause
	proposal.Basis = object.Identifier
	proposal.Object = object
	return proposal
}

// kept turns a verdict on a replaced object into a note. Any other error stays one.
func kept(p pass, object resource.Object, err error) (schedule.Outcome, string, error) {
	verdict, held := gate.AsVerdict(err)
	if !held {
		return schedule.Outcome{}, "", err
	}
	note := fmt.Sprintf("the replaced %s is kept: %s", object.Identifier, verdict.Message)
	if verdict.Approvable {
		note = fmt.Sprintf("the replaced %s is kept until that is approved: %s", object.Identifier, verdict.Message)
	}
	return schedule.Blocked(&verdict.Blocked, p.Now().Sub(p.Record.State.Since)), note, nil
}

// nextToDelete is the first object that can go now or, failing that, one that
// must go last or cannot go. A change with no request has nothing left to do.
func nextToDelete(ctx context.Context, p pass, objects []resource.Object) (resource.Object, driver.Change, error) {
	nothingLeft := driver.Change{Plan: resource.Plan{Action: resource.ActionDelete}}
	var (
		waiting resource.Object
		last    driver.Change
		refusal error
	)
	for _, object := range objects {
		if object.Lapsed {
			return object, nothingLeft, nil
		}
		change, err := p.Account.Session.Delete(ctx, object)
		_, blocked := resource.AsBlocked(err)
		switch {
		case blocked:
			waiting, refusal = object, err
		case err != nil:
			return object, driver.Change{}, err
		case change == nil:
			return object, nothingLeft, nil
		case !change.Last:
			return object, *change, nil
		case refusal == nil:
			waiting, last = object, *change
		}
	}
	if refusal != nil {
		return waiting, driver.Change{}, refusal
	}
	return waiting, last, nil
}
