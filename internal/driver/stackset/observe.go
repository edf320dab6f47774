package stackset

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"konverge/internal/driver"
	"konverge/internal/driver/template"
	"konverge/internal/resource"
)

const (
	// busyRecheck ends a wait for somebody else's operation if its event is lost.
	busyRecheck = time.Minute
	// foreignRecheck is for instances that others must delete.
	foreignRecheck = 5 * time.Minute
	// outsideRecheck is for what somebody must put right in AWS.
	outsideRecheck = 30 * time.Minute
	// maxOperationPages bounds the search for an operation that is running.
	maxOperationPages = 10

	inoperableAdvice = "an INOPERABLE instance goes only if it is deleted in AWS with its stack retained"
)

// Observe implements driver.Session.
func (s *session) Observe(ctx context.Context, want driver.Desired, object resource.Object, check bool) (driver.Observation, error) {
	live, err := s.read(ctx, object.Identifier)
	if err != nil {
		return driver.Observation{}, err
	}
	if live == nil {
		return driver.Observation{Missing: true}, nil
	}
	wanted, current := parse(want.Model), specOf(live.StackSet)
	s.maskReasons(ctx, live, s.noEcho(live, wanted))
	seen := driver.Observation{
		Status: statusOf(live),
		Shows:  template.Shows(current.Parameters, current.Tags, s.bound.ignored),
		Change: replacement(live, wanted),
	}
	if seen.Change != nil {
		return seen, nil
	}
	f, err := s.examine(ctx, live, want)
	if err != nil {
		return seen, err
	}
	change, err := s.updateChange(ctx, f)
	if err != nil {
		return seen, err
	}
	if f.needsIdleSet() {
		seen.Unready, err = s.waitForOthers(ctx, live, resource.Updating)
		if err != nil || seen.Unready != nil {
			return seen, err
		}
	}
	switch f.conclusion() {
	case onlyInoperable:
		seen.Unready = resource.Block(resource.Error, "%s; %s", explainNotCurrent(live, f.notCurrent), inoperableAdvice).After(outsideRecheck)
	case needsChange:
		seen.Change = change
	case deploysBeyondSpec:
		seen.Unready = f.strayStall
	case mayHaveDrifted:
		change.Plan.Differences = slices.Concat(f.differences, f.work.asDrift())
		seen.IfLeft = cmp.Or(s.stallIfLeft(ctx, f), f.strayStall)
		if seen.IfLeft != nil && f.leavesDrift() {
			seen.Change = change
			return seen, nil
		}
		// A detection is an operation too, and would hold up a repair.
		repairs := len(f.calls) > 0 && !f.leavesDrift()
		err = s.observeDrift(ctx, &seen, f, change, check && !repairs)
	case matches:
	}
	if err != nil || seen.Change == nil {
		return seen, err
	}
	return seen, s.showOverrides(ctx, &change.Plan, f.comparison, f.work)
}

// compare reads all that decides the work.
func (s *session) compare(ctx context.Context, live *liveSet, want driver.Desired) (c comparison, err error) {
	c = comparison{live: live, memo: &memo{}, keepForeign: s.LastApplied(want) && s.LeaveDrift}
	if live.exists() {
		c.memo = parseMemo(s.Memo)
	}
	c.wanted, _ = targetsOf(parse(want.Model))
	for _, sent := range s.sentSpecs() {
		earlier, _ := targetsOf(sent)
		c.earlier = append(c.earlier, earlier)
	}
	c.differences, err = s.compareSet(ctx, live.StackSet, want.Model, want.Source, c.memo)
	if err != nil {
		return c, err
	}
	c.updatesSet = len(c.differences) > 0
	if err := s.maskSettings(ctx, c.differences); err != nil {
		return c, err
	}
	if live.deploysAutomatically() && c.wanted.declared {
		c.autoTargets, err = s.listAutoTargets(ctx, live)
	}
	return c, err
}

// examine gathers the findings about a set that need not be replaced.
func (s *session) examine(ctx context.Context, live *liveSet, want driver.Desired) (findings, error) {
	c, err := s.compare(ctx, live, want)
	if err != nil {
		return findings{}, err
	}
	wanted := parse(want.Model)
	strays, err := s.findStrayTargets(ctx, c, wanted)
	if err != nil {
		return findings{}, err
	}
	return newFindings(c, strays, intent{
		spec:           wanted,
		specUnchanged:  s.Unchanged(want),
		updateFailed:   s.Attempted != nil,
		leaveDrift:     s.LeaveDrift,
		targetsUnknown: s.bound.targetsUnknown,
	}), nil
}

// updateChange is the change that makes the findings' calls.
func (s *session) updateChange(ctx context.Context, f findings) (*driver.Change, error) {
	next := chain{Calls: f.calls, CallAs: s.callAs, Preferences: f.spec.OperationPreferences, RetainStacks: s.RetainRemoved}
	plan := s.plan(resource.ActionUpdate, f.comparison, f.work, next.RetainStacks)
	if f.updatesSet {
		parameters, notes, err := s.parametersToKeep(ctx, f.comparison, f.spec)
		if err != nil {
			return nil, err
		}
		next.Template = s.bound.template
		next.Undeclared = s.undeclaredSettings(f.live.StackSet, f.spec, f.memo)
		next.Undeclared.Parameters = parameters
		plan.Notes = append(plan.Notes, notes...)
	}
	plan.Notes = append(plan.Notes, f.strays.notes(f.live, f.work)...)
	return &driver.Change{Plan: plan, Request: next.request()}, nil
}

// stallIfLeft is why drift keeps a set from being Ready for as long as it is left, or nil.
func (s *session) stallIfLeft(ctx context.Context, f findings) *resource.Blocked {
	switch {
	case len(f.work.added) > 0:
		return resource.Block(resource.NotFound, "instances were deleted outside konverge (%s); a retry makes them again, or take them out of the spec", listSites(f.work.added))
	case len(f.differences) > 0 && len(f.notCurrent) > 0:
		return resource.Block(resource.NotConverging, "the set was changed outside konverge (%s), and %s; a retry applies the spec again",
			s.Shorten.Summary(ctx, f.differences), explainNotCurrent(f.live, f.notCurrent))
	}
	return nil
}

func ended(status types.StackSetOperationStatus) bool {
	return slices.Contains([]types.StackSetOperationStatus{
		types.StackSetOperationStatusSucceeded, types.StackSetOperationStatusFailed, types.StackSetOperationStatusStopped,
	}, status)
}

// waitForOthers is the wait for an operation that is not ours, or nil. AWS promises no order for its list.
// One that lies beyond the pages that are read still shows in its instances, or in the refusal of our call.
func (s *session) waitForOthers(ctx context.Context, live *liveSet, reason resource.Reason) (*resource.Blocked, error) {
	pages := cloudformation.NewListStackSetOperationsPaginator(s.client,
		&cloudformation.ListStackSetOperationsInput{StackSetName: live.StackSetId, CallAs: s.callAs, MaxResults: aws.Int32(pageSize)})
	for read := 0; read < maxOperationPages && pages.HasMorePages(); read++ {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		running := where(page.Summaries, func(op types.StackSetOperationSummary) bool { return !ended(op.Status) })
		if len(running) == 0 {
			continue
		}
		oldest := slices.MinFunc(running, func(a, b types.StackSetOperationSummary) int {
			return aws.ToTime(a.CreationTimestamp).Compare(aws.ToTime(b.CreationTimestamp))
		})
		return resource.Block(reason, "waiting for the set's %s operation %s, which is %s", oldest.Action, aws.ToString(oldest.OperationId), oldest.Status).After(busyRecheck), nil
	}
	if slices.ContainsFunc(live.instances, instance.inProgress) {
		return resource.Block(reason, "waiting for instances that another operation is changing").After(busyRecheck), nil
	}
	return nil, nil
}

// Create implements driver.Session.
func (s *session) Create(ctx context.Context, want driver.Desired) (driver.Change, error) {
	c, err := s.compare(ctx, noSet(), want)
	if err != nil {
		return driver.Change{}, err
	}
	for i := range c.differences {
		c.differences[i].Change = "Add"
		c.differences[i].Found = nil
	}
	w := c.work()
	next := chain{
		Calls:       append([]call{{Action: actionCreateSet}}, w.calls()...),
		CallAs:      s.callAs,
		Preferences: parse(want.Model).OperationPreferences,
		Template:    s.bound.template,
	}
	change := driver.Change{Plan: s.plan(resource.ActionCreate, c, w, false), Request: next.request()}
	err = s.showOverrides(ctx, &change.Plan, c, w)
	return change, err
}

// Delete implements driver.Session.
func (s *session) Delete(ctx context.Context, object resource.Object) (*driver.Change, error) {
	var last spec
	if sent := s.sentSpecs(); len(sent) > 0 {
		last = sent[0]
		s.callAs = last.CallAs
	}
	live, err := s.read(ctx, object.Identifier)
	if err != nil || live == nil {
		return nil, err
	}
	if len(live.instances) > 0 && last.StackInstancesGroup == nil {
		return nil, resource.Block(resource.DeletionHeld, "the set still has %s, which its spec left to others; delete them in AWS, or declare it with stackInstancesGroup: [] first",
			countInstances(len(live.instances))).After(foreignRecheck)
	}
	wait, err := s.waitForOthers(ctx, live, resource.Deleting)
	if err != nil {
		return nil, err
	}
	if wait != nil {
		return nil, wait
	}
	w := &work{}
	for _, one := range live.instances {
		w.remove(one)
	}
	next := chain{Calls: append(w.calls(), call{Action: actionDeleteSet}), CallAs: s.callAs, Preferences: last.OperationPreferences}
	plan := s.plan(resource.ActionDelete, comparison{live: live}, w, false)
	plan.Destructive = true
	return &driver.Change{Plan: plan, Request: next.request()}, nil
}
