package reconcile

import (
	"context"

	"konverge/internal/driver"
	"konverge/internal/engine/decide"
	"konverge/internal/engine/schedule"
	"konverge/internal/gate"
	"konverge/internal/resource"
)

// replace starts the first half of a replacement.
func replace(ctx context.Context, p pass, want *decide.Wanted, change driver.Change) (out schedule.Outcome, err error) {
	r := p.Record
	if err := decide.MayReplace(r, want, change); err != nil {
		return schedule.Outcome{}, err
	}
	var found driver.Found
	if change.Replace != driver.Rebuild {
		if found, err = p.Account.Session.Find(ctx, driver.Query{Desired: want.Desired}); err != nil {
			return schedule.Outcome{}, err
		}
	}
	how, err := decide.Replace(r, want, change, found)
	if err != nil {
		return schedule.Outcome{}, err
	}
	switch how {
	case decide.NameTaken:
		return schedule.Outcome{}, collision(ctx, p, found.Identifier)
	case decide.SwapBack:
		return swapBack(ctx, p, want, change.Plan, found.Identifier)
	case decide.CreateFirst:
		return createFirst(ctx, p, want, change.Plan, found)
	case decide.Rebuild:
		// What a failed create left was never in use, so its deletion is an ordinary write.
		return deleteFirst(ctx, p, want, change.Plan, gate.Write, found)
	}
	return deleteFirst(ctx, p, want, change.Plan, gate.DeleteFirst, found)
}

// swapBack returns to an object that was replaced and is still there.
func swapBack(ctx context.Context, p pass, want *decide.Wanted, plan resource.Plan, identifier string) (schedule.Outcome, error) {
	r := p.Record
	proposal := p.Propose(gate.Write)
	proposal.Plan = plan
	proposal.Cause = want.Cause()
	proposal.Object = *r.Object
	if err := p.admit(ctx, proposal); err != nil {
		return schedule.Outcome{}, err
	}
	guard, err := p.Gate.GuardOf(ctx, r)
	if err != nil {
		return schedule.Outcome{}, err
	}
	r.Object.ReplacedUnder = &guard
	r.Restore(identifier)
	return schedule.Again(), nil
}

func createFirst(ctx context.Context, p pass, want *decide.Wanted, plan resource.Plan, found driver.Found) (schedule.Outcome, error) {
	creation, err := p.Account.Session.Create(ctx, want.Desired)
	if err != nil {
		return schedule.Outcome{}, err
	}
	creation.Plan = plan
	creation.Plan.Notes = append(creation.Plan.Notes, "the new one is created before the old one goes")
	return create(ctx, p, want, creation, found, resource.PurposeReplace)
}

func deleteFirst(ctx context.Context, p pass, want *decide.Wanted, plan resource.Plan, purpose gate.Purpose, found driver.Found) (schedule.Outcome, error) {
	r := p.Record
	deletion, err := deletionOf(ctx, p, *r.Object)
	if err != nil {
		return schedule.Outcome{}, err
	}
	if deletion == nil {
		r.Release()
		return schedule.Again(), nil
	}
	deletion.Plan = plan
	deletion.Plan.Notes = append(deletion.Plan.Notes, "the old one is deleted before the new one is created")
	op := resource.Operation{Verb: resource.VerbDelete, Purpose: resource.PurposeReplace, Cause: want.Cause(), Object: *r.Object}
	write := p.newWrite(purpose, op, *deletion)
	write.Proposal.Deletes = []resource.Object{*r.Object}
	write.Proposal.KeepsIdentifier = decide.KeepsIdentifier(r, want, found)
	return p.begin(ctx, write)
}
