package stackset

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"konverge/internal/awserr"
	"konverge/internal/driver"
	"konverge/internal/driver/template"
	"konverge/internal/resource"
)

const (
	// busyRecheck ends a wait for somebody else's operation if its event is lost.
	busyRecheck = time.Minute
	// detectionWait is when to read a detection's result if its event is lost.
	detectionWait = 5 * time.Minute
	// outsideRecheck is for what somebody must put right in AWS.
	outsideRecheck = 30 * time.Minute
	maxDrift       = 100
	// maxOperationPages bounds the search for an operation that is running.
	maxOperationPages = 10
)

// Observe implements driver.Session.
func (s *session) Observe(ctx context.Context, want driver.Desired, object resource.Object, check bool) (driver.Observation, error) {
	live, err := s.read(ctx, object.Identifier)
	if err != nil || live == nil {
		return driver.Observation{Missing: err == nil}, err
	}
	wanted := parse(want.Model)
	s.hideValues(ctx, live, wanted)
	current := specOf(live.StackSet)
	seen := driver.Observation{Status: status(live), Shows: template.Shows(current.Parameters, current.Tags, s.ignored)}
	if seen.Change = replacement(live, wanted); seen.Change != nil {
		return seen, nil
	}
	c, differences, err := s.compareAll(ctx, live, want)
	if err != nil {
		return seen, err
	}
	left, err := s.leftovers(ctx, c, wanted)
	if err != nil {
		return seen, err
	}
	w, lagging := c.work(), c.wanted.lagging(live, c.memo)
	if !c.wanted.declared && s.Attempted == nil {
		lagging = nil // They are others' instances, and no update of ours left them so.
	}
	// With no targets, only an update of the whole set retries what ours left behind.
	c.updating = c.updating || !c.wanted.declared && slices.ContainsFunc(lagging, func(one instance) bool { return !one.inoperable() })
	next := call{CallAs: s.callAs, Preferences: wanted.OperationPreferences, Retain: s.RetainRemoved, Steps: w.steps()}
	var notes []string
	if c.updating {
		next.Steps, next.Template, next.Keep = slices.Insert(next.Steps, 0, step{Action: actionUpdate}), s.pin, s.keep(live.StackSet, wanted, c.memo)
		if next.Keep.Parameters, notes, err = s.keepParameters(ctx, live.StackSet, wanted, c.memo, differences); err != nil {
			return seen, err
		}
	}
	unchanged := s.Unchanged(want)
	reportOnly := unchanged && s.LeaveDrift
	if len(lagging)+len(w.added)+len(w.changed) > 0 || len(next.Steps) > 0 && !reportOnly {
		if seen.Unready, err = s.busy(ctx, live, resource.Updating); seen.Unready != nil || err != nil {
			return seen, err
		}
	}
	change := &driver.Change{Plan: s.plan(resource.ActionUpdate, differences, c, w, next), Request: next.request()}
	change.Plan.Notes = slices.Concat(change.Plan.Notes, notes, left.notes(live, w))
	overreach := left.block(live, w)
	switch {
	case len(lagging) > 0 && len(w.changed)+len(w.added) == 0 && !c.updating:
		seen.Unready = resource.Block(resource.Error, "%s; an INOPERABLE instance goes only if it is deleted in AWS with its stack retained",
			explain(live, lagging)).After(outsideRecheck)
	case len(next.Steps) > 0 && (!unchanged || len(differences)+len(w.added)+len(w.removed) == 0):
		seen.Change = change
	case overreach != nil && len(next.Steps) == 0:
		seen.Unready = overreach
	case unchanged:
		change.Plan.Differences = slices.Concat(differences, w.asDrift())
		seen.IfLeft = cmp.Or(s.ifLeft(ctx, live, w, differences, lagging), overreach)
		if seen.IfLeft != nil && reportOnly {
			seen.Change = change
			return seen, nil
		}
		err = s.observeDrift(ctx, &seen, live, change, check && (reportOnly || len(next.Steps) == 0), wanted)
	case s.unsure:
		seen.Change = change
	}
	if err == nil && seen.Change != nil {
		err = s.showOverrides(ctx, &change.Plan, c, w)
	}
	return seen, err
}

// ifLeft is why drift keeps a set from being Ready for as long as it is left, or nil.
func (s *session) ifLeft(ctx context.Context, live *liveSet, w *work, differences []resource.Difference, lagging []instance) *resource.Blocked {
	switch {
	case len(w.added) > 0:
		return resource.Block(resource.NotFound, "instances were deleted outside konverge (%s); a retry makes them again, or take them out of the spec", listSites(w.added))
	case len(differences) > 0 && len(lagging) > 0:
		return resource.Block(resource.NotConverging, "the set was changed outside konverge (%s), and %s; a retry applies the spec again",
			s.Shorten.Summary(ctx, differences), explain(live, lagging))
	}
	return nil
}

// compareAll compares the set itself, and gathers what decides about its instances.
func (s *session) compareAll(ctx context.Context, live *liveSet, want driver.Desired) (comparison, []resource.Difference, error) {
	wanted := parse(want.Model)
	c := comparison{live: live, memo: s.memo()}
	if live.StackSetId == nil {
		c.memo = &memo{}
	}
	c.wanted, _ = targetsOf(wanted)
	for _, p := range s.earlier() {
		before, _ := targetsOf(p)
		c.before = append(c.before, before)
	}
	c.keepForeign = s.LastApplied(want) && s.LeaveDrift
	c.automatic = live.AutoDeployment != nil && aws.ToBool(live.AutoDeployment.Enabled)
	differences, err := s.compare(ctx, live.StackSet, want.Model, want.Source, c.memo)
	if c.updating = len(differences) > 0; err == nil {
		err = s.mask(ctx, differences)
	}
	if err == nil && c.automatic && c.wanted.declared {
		c.following, err = s.following(ctx, live)
	}
	return c, differences, err
}

func ended(status types.StackSetOperationStatus) bool {
	return status == types.StackSetOperationStatusSucceeded || status == types.StackSetOperationStatusFailed || status == types.StackSetOperationStatusStopped
}

// busy is the wait for an operation that is not ours, or nil. AWS promises no order for its list. One that lies
// beyond the pages that are read still shows in its instances, or in the refusal of our call.
func (s *session) busy(ctx context.Context, live *liveSet, reason resource.Reason) (*resource.Blocked, error) {
	pages := cloudformation.NewListStackSetOperationsPaginator(s.client,
		&cloudformation.ListStackSetOperationsInput{StackSetName: live.StackSetId, CallAs: s.callAs, MaxResults: aws.Int32(pageSize)})
	for read := 0; read < maxOperationPages && pages.HasMorePages(); read++ {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		if open := slices.DeleteFunc(page.Summaries, func(op types.StackSetOperationSummary) bool { return ended(op.Status) }); len(open) > 0 {
			op := slices.MinFunc(open, func(a, b types.StackSetOperationSummary) int {
				return aws.ToTime(a.CreationTimestamp).Compare(aws.ToTime(b.CreationTimestamp))
			})
			return resource.Block(reason, "waiting for the set's %s operation %s, which is %s", op.Action, aws.ToString(op.OperationId), op.Status).After(busyRecheck), nil
		}
	}
	if slices.ContainsFunc(live.instances, instance.moving) {
		return resource.Block(reason, "waiting for instances that another operation is changing").After(busyRecheck), nil
	}
	return nil, nil
}

// observeDrift adds what the set's last detection found to a change, and starts the next one on a check.
func (s *session) observeDrift(ctx context.Context, seen *driver.Observation, live *liveSet, change *driver.Change, check bool, wanted spec) error {
	plan := &change.Plan
	for _, one := range where(live.instances, func(one instance) bool { return one.drifted }) {
		plan.Differences = append(plan.Differences, resource.Difference{Path: "instances." + one.String(), Change: "Modify", Found: "DRIFTED", Wanted: "IN_SYNC"})
	}
	if len(plan.Differences) > 0 {
		// No StackSet operation puts back a resource that was changed by hand.
		plan.Differences, change.BestEffort, seen.Change = plan.Differences[:min(len(plan.Differences), maxDrift)], change.Request.Action == "", change
	}
	if len(live.instances) == 0 {
		return nil
	}
	last := cmp.Or(live.StackSetDriftDetectionDetails, &types.StackSetDriftDetectionDetails{})
	running := last.DriftDetectionStatus == types.StackSetDriftDetectionStatusInProgress
	seen.DriftUnknown = running || last.DriftStatus != types.StackSetDriftStatusInSync && last.DriftStatus != types.StackSetDriftStatusDrifted
	if running {
		seen.LookAgain = detectionWait
	}
	if running || !check {
		return nil
	}
	// DescribeStackSet need not tell of a detection that is running, and under managed execution another would queue behind it.
	if blocked, err := s.busy(ctx, live, resource.Updating); blocked != nil || err != nil {
		seen.LookAgain = detectionWait
		return err
	}
	_, err := s.client.DetectStackSetDrift(ctx, &cloudformation.DetectStackSetDriftInput{StackSetName: live.StackSetId, CallAs: s.callAs, OperationPreferences: wanted.OperationPreferences})
	switch {
	case err == nil || awserr.Is(err, "OperationInProgressException"):
		seen.LookAgain = detectionWait
	case awserr.Classify(err).Retry == resource.RetrySoon:
		return err
	default:
		seen.Status["driftDetectionError"] = awserr.Message(err)
	}
	return nil
}

// Create implements driver.Session.
func (s *session) Create(ctx context.Context, want driver.Desired) (driver.Change, error) {
	c, differences, err := s.compareAll(ctx, &liveSet{StackSet: &types.StackSet{}}, want)
	if err != nil {
		return driver.Change{}, err
	}
	for i := range differences {
		differences[i].Change, differences[i].Found = "Add", nil
	}
	w := c.work()
	next := call{CallAs: s.callAs, Preferences: parse(want.Model).OperationPreferences, Template: s.pin, Steps: slices.Insert(w.steps(), 0, step{Action: actionCreate})}
	change := driver.Change{Plan: s.plan(resource.ActionCreate, differences, c, w, next), Request: next.request()}
	err = s.showOverrides(ctx, &change.Plan, c, w)
	return change, err
}

// Delete implements driver.Session.
func (s *session) Delete(ctx context.Context, object resource.Object) (*driver.Change, error) {
	earlier := s.earlier()
	last := append(earlier, spec{CallAs: s.callAs})[0]
	s.callAs = last.CallAs
	live, err := s.read(ctx, object.Identifier)
	if err != nil || live == nil {
		return nil, err
	}
	if len(live.instances) > 0 && last.StackInstancesGroup == nil {
		return nil, resource.Block(resource.DeletionHeld, "the set still has %s, which its spec left to others; delete them in AWS, or declare it with stackInstancesGroup: [] first",
			count(len(live.instances))).After(detectionWait)
	}
	if blocked, err := s.busy(ctx, live, resource.Deleting); err != nil {
		return nil, err
	} else if blocked != nil {
		return nil, blocked
	}
	w := &work{}
	for _, one := range live.instances {
		w.remove(one)
	}
	next := call{CallAs: s.callAs, Preferences: last.OperationPreferences, Steps: append(w.steps(), step{Action: actionDelete})}
	plan := s.plan(resource.ActionDelete, nil, comparison{live: live}, w, next)
	plan.Destructive = true
	return &driver.Change{Plan: plan, Request: next.request()}, nil
}
