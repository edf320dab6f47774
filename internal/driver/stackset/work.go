package stackset

import (
	"slices"
	"strconv"
	"strings"

	"konverge/internal/resource"
)

// comparison is all that decides the work.
type comparison struct {
	live   *liveSet
	wanted *targets
	// earlier are the targets of the specs that were last sent.
	earlier []*targets
	memo    *memo
	// differences are those of the set's own settings, masked.
	differences []resource.Difference
	// updatesSet is set when the set itself is to be updated, which retries every instance.
	updatesSet bool
	// keepForeign leaves alone the instances that no spec declared.
	keepForeign bool
	// autoTargets are the units that AWS deploys to by itself, under automatic deployment.
	autoTargets map[site]bool
}

// work is how a set's instances differ from its targets, and the calls that end that.
type work struct {
	// added are accounts and whole units.
	added   []site
	updated []instance
	// overridden are the updated instances whose overrides are replaced.
	overridden []instance
	removed    []instance
	// droppedUnits have no instances, and are no longer targets.
	droppedUnits []site
	// foreign are instances that no spec declared and that are to stay.
	foreign []instance

	addCalls, updateCalls, removeCalls batches
}

func (c comparison) work() *work {
	w := &work{}
	if !c.wanted.declared {
		return w
	}
	stay := c.sortInstances(w)
	missing := c.wanted.missingAccounts(c.live)
	for _, at := range missing {
		w.addAccount(at, c.wanted.accounts[at])
	}
	// Adding a unit would overwrite the overrides of these, so its call skips them.
	seenTo := accountsByRegion(slices.Concat(stay, missing))
	listed := countByUnit(c.live.instances)
	for _, unit := range sortedSites(c.wanted.wholeUnits) {
		if c.needsAdding(unit, listed[unit], w.removed) {
			w.addUnit(unit, c.wanted.wholeUnits[unit], seenTo[unit.region])
		}
	}
	// An account that joins an empty unit would still get a stack, so the unit is removed too.
	// The call skips every account with an instance, in case the unit holds one that is listed elsewhere.
	present := accountsByRegion(sitesOf(c.live.instances))
	for _, unit := range c.formerUnits() {
		if !c.wanted.namedUnits[unit] && listed[unit] == 0 {
			w.dropUnit(unit, present[unit.region])
		}
	}
	return w
}

func accountsByRegion(sites []site) map[string][]string {
	accounts := map[string][]string{}
	for _, at := range sites {
		accounts[at.region] = append(accounts[at.region], at.target)
	}
	return accounts
}

// sortInstances files the instances that are to be updated or removed, and returns all that are wanted.
func (c comparison) sortInstances(w *work) (wanted []site) {
	sent := c.memo.overrideFingerprints()
	for _, one := range c.live.instances {
		r, excluded := c.wanted.ruleFor(one, c.memo)
		if r == nil {
			c.sortUnwanted(w, one, excluded)
			continue
		}
		wanted = append(wanted, one.site)
		if one.inoperable() || one.suspended() {
			continue
		}
		otherOverrides := sent[one.site] != r.fingerprint
		needsRetry := !one.current() && !c.updatesSet
		if otherOverrides || needsRetry {
			w.update(one, r, sent[one.site] != "")
		}
	}
	return wanted
}

func (c comparison) sortUnwanted(w *work, one instance, excluded bool) {
	wasDeclared := slices.ContainsFunc(c.earlier, func(t *targets) bool { return t.wants(one, c.memo) })
	// Automatic deployment knows nothing of account filters, so it gives a stack to any account that joins a named unit.
	addedByAWS := c.live.deploysAutomatically() && c.wanted.namedUnits[one.unitSite()] && !excluded
	switch {
	case wasDeclared:
		w.remove(one)
	case addedByAWS:
	case c.keepForeign:
		w.foreign = append(w.foreign, one)
	default:
		w.remove(one)
	}
}

// needsAdding reports whether a wanted whole unit, with so many instances listed under it, may lack some.
func (c comparison) needsAdding(unit site, listed int, removed []instance) bool {
	deployed, known := c.memo.Units[unit.String()]
	if !known {
		return true
	}
	excluded := c.wanted.wholeUnits[unit].excluded
	excludesFewer := slices.ContainsFunc(deployed.Excluded, func(account string) bool { return !inSorted(excluded, account) })
	// Instances are about to go with a unit that is no longer a target. Only adding this
	// unit again can tell whether it holds their accounts too.
	mayHoldRemoved := deployed.SkippedAccounts && slices.ContainsFunc(removed, func(one instance) bool {
		return one.region == unit.region && !c.wanted.namedUnits[one.unitSite()]
	})
	// A unit that AWS still deploys to may just have lost its last account.
	lostInstances := listed == 0 && !deployed.Empty && !c.autoTargets[unit]
	return excludesFewer || mayHoldRemoved || lostInstances
}

// formerUnits are the units that konverge deployed to whole and, unless they are left to others, any that
// AWS deploys to. AWS may keep one of those although it is dropped, so each is dropped only once.
func (c comparison) formerUnits() []site {
	units := c.memo.deployedUnits()
	for unit := range c.autoTargets {
		if !c.keepForeign && !slices.Contains(c.memo.DroppedUnits, unit.String()) {
			units[unit] = true
		}
	}
	return sortedSites(units)
}

func (w *work) addAccount(at site, r *rule) {
	key := r.fingerprint + strings.Join(r.units, " ")
	w.addCalls.add(key, call{Action: actionAddInstances, Overrides: r.overrides}, at, r.units...)
	w.added = append(w.added, at)
}

func (w *work) addUnit(unit site, r *rule, skipped []string) {
	w.addCalls.addWholeUnit(actionAddInstances, unit, union(r.excluded, skipped), r.overrides)
	w.added = append(w.added, unit)
}

// An instance that is only tried again may have overrides that konverge did not set.
// update therefore keeps it out of the calls that clear overrides.
func (w *work) update(one instance, r *rule, hadOverrides bool) {
	replaces := hadOverrides || len(r.overrides) > 0
	key := r.fingerprint + strconv.FormatBool(replaces)
	w.updateCalls.add(key, call{Action: actionUpdateInstances, Overrides: r.overrides, ReplacesOverrides: replaces}, one.site, one.unit)
	w.updated = append(w.updated, one)
	if replaces {
		w.overridden = append(w.overridden, one)
	}
}

// remove names the account, so that a unit's other accounts and those of units below it are out of reach.
func (w *work) remove(one instance) {
	w.removeCalls.add("", call{Action: actionRemoveInstances}, one.site, one.unit)
	w.removed = append(w.removed, one)
}

func (w *work) dropUnit(unit site, skipped []string) {
	w.removeCalls.addWholeUnit(actionRemoveInstances, unit, skipped, nil)
	w.droppedUnits = append(w.droppedUnits, unit)
}

// calls puts removals last, so that nothing goes before what replaces it is there.
func (w *work) calls() []call {
	return slices.Concat(w.addCalls.calls(), w.updateCalls.calls(), w.removeCalls.calls())
}

// asDrift is the work as differences, for a spec that has not changed.
func (w *work) asDrift() (found []resource.Difference) {
	for _, at := range w.added {
		found = append(found, resource.Difference{Path: "instances." + at.String(), Change: "Add", Wanted: "CURRENT"})
	}
	for _, one := range slices.Concat(w.removed, w.foreign) {
		found = append(found, resource.Difference{Path: "instances." + one.String(), Change: "Remove", Found: string(one.status)})
	}
	return found
}

// Adding a unit may show that it holds accounts whose instances were to be removed. narrowRemovals cuts
// the planned calls down to what a fresh read still calls for. It never adds to what was approved.
func narrowRemovals(planned []call, live *liveSet, wanted *targets, m *memo) []call {
	var present []string
	for _, one := range live.instances {
		present = append(present, one.target)
	}
	approved := map[site]bool{}
	var rest []call
	for _, one := range planned {
		switch {
		case one.WholeUnits:
			one.Accounts = union(one.Accounts, present)
			rest = append(rest, one)
		case one.Action == actionRemoveInstances && !one.Suspended:
			for _, at := range everySite(one.Accounts, one.Regions) {
				approved[at] = true
			}
		default:
			rest = append(rest, one)
		}
	}
	w := &work{}
	for _, one := range live.instances {
		if approved[one.site] && !wanted.wants(one, m) {
			w.remove(one)
		}
	}
	return append(w.calls(), rest...)
}
