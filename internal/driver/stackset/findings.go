package stackset

import (
	"slices"

	"konverge/internal/resource"
)

// intent is what is asked of a set.
type intent struct {
	spec spec
	// specUnchanged is set if the spec is the last that was sent, and AWS took it.
	specUnchanged bool
	// updateFailed is set if the last spec that was sent failed part-way.
	updateFailed bool
	// leaveDrift is the subject's instruction, and targetsUnknown the bound spec's.
	leaveDrift     bool
	targetsUnknown bool
}

// findings are what follows from a comparison. Nothing in this file calls AWS.
type findings struct {
	comparison
	intent
	work *work
	// calls are the work's, after an update of the set if it needs one.
	calls []call
	// notCurrent are the instances that keep the set from being Ready.
	notCurrent []instance
	strays     strayTargets
	strayStall *resource.Blocked
}

func newFindings(c comparison, strays strayTargets, asked intent) findings {
	f := findings{comparison: c, intent: asked, work: c.work(), strays: strays}
	f.strayStall = strays.stall(c.live, f.work)
	switch {
	case c.wanted.declared:
		f.notCurrent = c.wanted.notCurrent(c.live, c.memo)
	case asked.updateFailed:
		// The instances are others', but an update of ours left them so. With no targets to
		// name, only another update of the whole set retries them.
		f.notCurrent = c.wanted.notCurrent(c.live, c.memo)
		canRetry := slices.ContainsFunc(f.notCurrent, func(one instance) bool { return !one.inoperable() })
		f.updatesSet = f.updatesSet || canRetry
	}
	if f.updatesSet {
		f.calls = []call{{Action: actionUpdateSet}}
	}
	f.calls = append(f.calls, f.work.calls()...)
	return f
}

// leavesDrift reports whether any change would only undo drift, and so will not be made.
func (f findings) leavesDrift() bool { return f.specUnchanged && f.leaveDrift }

func (f findings) addsOrUpdatesInstances() bool { return len(f.work.added)+len(f.work.updated) > 0 }

// needsIdleSet reports whether another operation, if one is running, would explain the findings or refuse the calls.
func (f findings) needsIdleSet() bool {
	makesCalls := len(f.calls) > 0 && !f.leavesDrift()
	return makesCalls || len(f.notCurrent) > 0 || f.addsOrUpdatesInstances()
}

// conclusion is what Observe reports of an idle set.
type conclusion string

const (
	matches           conclusion = "the set matches a new spec"
	needsChange       conclusion = "the calls are to be made"
	mayHaveDrifted    conclusion = "any difference is drift"
	onlyInoperable    conclusion = "no call can make its instances current"
	deploysBeyondSpec conclusion = "AWS deploys to units that the spec does not name, and no call can stop that"
)

func (f findings) conclusion() conclusion {
	retries := f.updatesSet || f.addsOrUpdatesInstances()
	// Under an unchanged spec, these are somebody's doing. Other calls only retry instances or tidy up units.
	changedByOthers := len(f.differences)+len(f.work.added)+len(f.work.removed) > 0
	undoesDrift := f.specUnchanged && changedByOthers
	switch {
	case len(f.notCurrent) > 0 && !retries:
		return onlyInoperable
	case len(f.calls) > 0 && !undoesDrift:
		return needsChange
	case len(f.calls) == 0 && f.strayStall != nil:
		return deploysBeyondSpec
	case f.specUnchanged:
		return mayHaveDrifted
	case f.targetsUnknown:
		return needsChange
	}
	return matches
}
