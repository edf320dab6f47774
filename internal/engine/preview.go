package engine

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"konverge/internal/api"
	"konverge/internal/driver"
	"konverge/internal/manifest"
	"konverge/internal/resource"
	"konverge/internal/schema"
	"konverge/internal/store"
)

// preview is the state of a plan. Its steps run the same code as real ones, on
// copies of the records, and stop where a real one would save an intent.
type preview struct {
	id   string
	wait func(time.Duration) error
	// records are as they would be once the files were ingested.
	records   map[resource.Key]*resource.Record
	forecasts map[resource.Key]*api.Forecast
	// renamed are the records whose objects others would take over.
	renamed map[resource.Key]bool
	current *api.Forecast
}

// Preview says what would happen to records that have been changed in memory.
// It saves nothing. id must be the same when a request is retried.
func (e *Engine) Preview(ctx context.Context, records []*resource.Record, id string, wait func(time.Duration) error) ([]api.Forecast, error) {
	p := &preview{id: id, wait: wait, records: map[resource.Key]*resource.Record{}, forecasts: map[resource.Key]*api.Forecast{}, renamed: map[resource.Key]bool{}}
	for _, r := range records {
		p.records[r.Key] = r
	}
	batch := e.newRequestBatch()
	keys := slices.SortedFunc(maps.Keys(p.records), resource.Key.Compare)
	var visit func(key resource.Key)
	visit = func(key resource.Key) {
		r := p.records[key]
		if r == nil || p.forecasts[key] != nil {
			return
		}
		forecast := &api.Forecast{Key: key, File: r.Desired.File, Plan: resource.Plan{Action: resource.ActionNone}}
		p.forecasts[key] = forecast
		targets, _ := schema.Dependencies(r)
		for _, target := range targets {
			visit(target)
		}
		p.current = forecast
		p.run(ctx, batch, r)
	}
	// The undeclared come last, when it is known which of them are renamed.
	for _, declared := range []bool{true, false} {
		for _, key := range keys {
			if p.records[key].Declared() == declared && !p.renamed[key] {
				visit(key)
			}
		}
	}
	var forecasts []api.Forecast
	for _, key := range keys {
		if forecast := p.forecasts[key]; forecast != nil {
			forecasts = append(forecasts, *forecast)
		}
	}
	p.holdMassDeletion(forecasts, e.MaxDeletions)
	return forecasts, ctx.Err()
}

func (p *preview) run(ctx context.Context, batch *Batch, r *resource.Record) {
	entry := &store.Entry{Record: *r}
	s := newStep(batch, entry, trigger{look: true}, false)
	s.preview, p.records[r.Key], r = p, s.record, s.record
	forecast := p.current
	if r.Operation != nil {
		forecast.Notes = append(forecast.Notes, "an operation is under way, so this may change")
	}
	r.Operation, r.Written = nil, nil
	if !r.Failure.OutcomeUnknown() && r.State.Generation != r.Generation {
		r.Failure = nil
	}
	var err error
	for out := again; out.again && err == nil; s.newTurn() {
		if r.Deletion != nil {
			out, err = outcome{}, s.previewRemoval(ctx)
		} else {
			out, err = s.turn(ctx)
		}
		if blocked, ok := resource.AsBlocked(err); ok {
			forecast.Reason, forecast.Message = blocked.Reason, s.redact(ctx, blocked.Message)
		} else if err != nil {
			forecast.Reason, forecast.Message = resource.Error, s.redact(ctx, classify(err).Message)
		}
	}
	if failure := r.Failure; err == nil && failure != nil && forecast.Action == resource.ActionNone && !r.Ready() {
		forecast.Reason, forecast.Message = failure.Reason, failure.Message
	}
	if r.Key.Global() && r.Deletion == nil && forecast.Reason == "" {
		p.describeSetting(r)
	}
	forecast.Notes = append(forecast.Notes, s.settingChanges()...)
	if r.Desired.Policy.Paused || r.PausedBy != "" {
		forecast.Notes = append(forecast.Notes, "it is paused, so nothing happens until it is resumed")
	}
	if r.Drift != nil && len(r.Drift.Differences) > 0 && forecast.Action == resource.ActionNone {
		forecast.Notes = append(forecast.Notes, "it has drifted and is left so: "+resource.Summarize(r.Drift.Differences))
	}
}

// describeSetting plans a provider or a namespace, which changes only konverge's table.
func (p *preview) describeSetting(r *resource.Record) {
	switch r.Status.ObservedGeneration {
	case 0:
		p.current.Action = resource.ActionCreate
	case r.Generation:
	default:
		p.current.Action = resource.ActionUpdate
	}
}

// previewChange stands in for starting an operation.
func (s *step) previewChange(ctx context.Context, op resource.Operation, change driver.Change) error {
	p, plan := s.preview, change.Plan
	if s.session.Previews() && (change.Provisional || op.Purpose == resource.PurposeReplace) {
		object := s.record.Object
		if op.Purpose == resource.PurposeReplace {
			object = nil
		}
		var err error
		if plan, err = s.session.Preview(ctx, s.prepared.Desired, object, resource.Digest([]string{p.id, s.record.Key.String()}), p.wait); err != nil {
			return err
		}
		if op.Purpose == resource.PurposeReplace {
			plan.Differences = slices.Concat(change.Plan.Differences, plan.Differences)
			plan.Action, plan.Destructive, plan.Notes = change.Plan.Action, change.Plan.Destructive, slices.Concat(change.Plan.Notes, plan.Notes)
		}
	}
	if op.Purpose == resource.PurposeRepair {
		plan.Notes = append(plan.Notes, "this corrects drift")
	}
	if plan.Action == resource.ActionNone && p.current.Action != resource.ActionNone {
		plan.Action = p.current.Action
	}
	plan.Notes = slices.Concat(p.current.Notes, plan.Notes)
	p.current.Plan = plan
	// Others may refer to its spec, as it would be.
	s.record.Applied = &s.prepared.applied
	return s.authorize(ctx, plan, op.Cause, "")
}

func (s *step) previewRemoval(ctx context.Context) error {
	r, plan := s.record, &s.preview.current.Plan
	plan.Action = resource.ActionDelete
	switch {
	case r.Key.Global():
	case r.Object == nil:
		plan.Notes = append(plan.Notes, "it owns nothing in AWS")
		return nil
	case r.Desired.Policy.Deletion == resource.DeletionAbandon:
		plan.Action, plan.Notes = resource.ActionAbandon, append(plan.Notes, r.Object.Identifier+" is left in AWS")
	default:
		if err := s.connectPinned(ctx); err != nil {
			return err
		}
		change, err := s.session.Delete(ctx, *r.Object)
		if err != nil {
			return err
		}
		if change == nil {
			plan.Notes = append(plan.Notes, "nothing is left to delete in AWS")
			return nil
		}
		s.deletionPlan(change)
		*plan = change.Plan
	}
	if err := s.previewHolds(ctx); err != nil {
		return err
	}
	return s.authorize(ctx, *plan, "", "")
}

// previewHolds finds the records, as they would be, that would hold a deletion.
func (s *step) previewHolds(ctx context.Context) error {
	r, p := s.record, s.preview
	user, err := s.findDependent(ctx, func(dependent *resource.Record) bool {
		planned := p.records[dependent.Key]
		if planned == nil {
			return dependent.Declared()
		}
		targets, _ := schema.Dependencies(planned)
		return planned.Declared() && (slices.Contains(targets, r.Key) || planned.Applied != nil && r.Key.Global() && slices.Contains(planned.Applied.Uses, r.Key))
	})
	if err != nil {
		return err
	}
	if user != nil {
		return resource.Block(resource.InUse, "%s still uses it", s.stranger(user.Key))
	}
	for _, key := range slices.SortedFunc(maps.Keys(p.records), resource.Key.Compare) {
		other := p.records[key]
		if p.current.Action == resource.ActionDelete && r.Object != nil && other.Declared() && other.Object == nil && other.Desired.TypeName == r.TypeName && wants(other, r, *r.Object) {
			return resource.Block(resource.DeletionHeld, "%s names the same AWS object", s.stranger(key))
		}
	}
	return nil
}

func (p *preview) holdMassDeletion(forecasts []api.Forecast, limit int) {
	deletes := func(f api.Forecast) bool { return f.Action == resource.ActionDelete && f.Destructive }
	count := 0
	for _, forecast := range forecasts {
		if deletes(forecast) {
			count++
		}
	}
	for i, forecast := range forecasts {
		if count > limit && deletes(forecast) && forecast.Approval == "" {
			forecasts[i].Approval = "too many deletions at once"
		}
	}
}

// unsettled reports whether a reference's value is known only after the plan is applied.
func (p *preview) unsettled(ref manifest.Reference, found bool) bool {
	forecast := p.forecasts[ref.Target]
	if forecast == nil {
		return false
	}
	if ref.Path[0] == "spec" {
		value, _ := p.records[ref.Target].Lookup(ref.Path)
		return resource.AnyString(value, manifest.HasReference)
	}
	switch {
	case forecast.Reason != "", forecast.Action == resource.ActionCreate, forecast.Action == resource.ActionReplace:
		return true
	case forecast.Action == resource.ActionUpdate:
		// Any change inside a stack may change its outputs.
		return !found || slices.Contains(ref.Path, "outputs") || ref.Path[1] == "properties"
	}
	return false
}

// knows reports whether a spec has all its values, as it has outside a plan.
func (p *preview) knows(want *wanted) bool {
	return p == nil || !resource.AnyString(want.Model, func(text string) bool { return strings.Contains(text, resource.Unknown) })
}

func (p *preview) defaultProviders(stored []resource.Key) []resource.Key {
	keys := slices.DeleteFunc(slices.Clone(stored), func(key resource.Key) bool { return p.records[key] != nil })
	for key, r := range p.records {
		if r.Desired.DefaultProvider {
			keys = append(keys, key)
		}
	}
	slices.SortFunc(keys, resource.Key.Compare)
	return keys
}

func (p *preview) needsApproval(why string) { p.current.Approval = why }

func (p *preview) adopts(identifier string) {
	p.current.Action, p.current.Notes = resource.ActionAdopt, append(p.current.Notes, "takes over "+identifier)
}

func (p *preview) renames(from resource.Key) {
	p.renamed[from] = true
	p.current.Action, p.current.Notes = resource.ActionRename, append(p.current.Notes, "takes over from "+from.String())
}

func (p *preview) inheritedFrom(key resource.Key) bool { return p != nil && p.renamed[key] }
