package stackset

import (
	"slices"
	"strings"

	"konverge/internal/resource"
)

// maxUnits is CloudFormation's limit for one call.
const maxUnits = 50

// batches gathers sites into few calls. A call acts on all of its targets in all of its regions,
// so sites share one only where that reaches no site that was not added.
type batches struct {
	inOrder []*batch
	byKey   map[string]*batch
}

// batch is the sites whose calls differ only in their targets and regions.
type batch struct {
	prototype call
	sites     []site
	// unitsOf are the units that a call must name to reach each target.
	unitsOf map[string][]string
}

// add files a site under a call. Sites with the same key may share one.
func (b *batches) add(key string, prototype call, at site, units ...string) {
	if b.byKey == nil {
		b.byKey = map[string]*batch{}
	}
	one := b.byKey[key]
	if one == nil {
		one = &batch{prototype: prototype, unitsOf: map[string][]string{}}
		b.byKey[key] = one
		b.inOrder = append(b.inOrder, one)
	}
	one.sites = append(one.sites, at)
	// The instances of a self-managed set are listed under no unit.
	units = where(units, func(unit string) bool { return unit != "" })
	one.unitsOf[at.target] = union(one.unitsOf[at.target], units)
}

// addWholeUnit files a unit under a call that skips some accounts.
func (b *batches) addWholeUnit(action string, unit site, skipped []string, overrides map[string]string) {
	key := "unit" + fingerprint(overrides) + resource.Digest(skipped)
	b.add(key, call{Action: action, WholeUnits: true, Accounts: skipped, Overrides: overrides}, unit, unit.target)
}

func (b *batches) calls() (calls []call) {
	for _, one := range b.inOrder {
		for _, area := range rectangles(one.sites) {
			calls = append(calls, one.callsFor(area)...)
		}
	}
	return calls
}

func (b *batch) callsFor(area rectangle) (calls []call) {
	next := b.prototype
	next.Regions = area.regions
	if !next.WholeUnits {
		next.Accounts = area.targets
	}
	var units []string
	for _, target := range area.targets {
		units = append(units, b.unitsOf[target]...)
	}
	if len(units) == 0 {
		return []call{next}
	}
	for chunk := range slices.Chunk(union(units), maxUnits) {
		next.Units = chunk
		calls = append(calls, next)
	}
	return calls
}

// rectangle is each of some targets in each of some regions.
type rectangle struct{ targets, regions []string }

// rectangles covers sites exactly, by targets with the same regions or by
// regions with the same targets, whichever takes fewer.
func rectangles(sites []site) []rectangle {
	regionsOf, targetsIn := map[string][]string{}, map[string][]string{}
	for _, at := range sites {
		regionsOf[at.target] = append(regionsOf[at.target], at.region)
		targetsIn[at.region] = append(targetsIn[at.region], at.target)
	}
	var byTarget, byRegion []rectangle
	for _, targets := range keysByValues(regionsOf) {
		byTarget = append(byTarget, rectangle{targets, union(regionsOf[targets[0]])})
	}
	for _, regions := range keysByValues(targetsIn) {
		byRegion = append(byRegion, rectangle{union(targetsIn[regions[0]]), regions})
	}
	if len(byRegion) < len(byTarget) {
		return byRegion
	}
	return byTarget
}

// keysByValues groups the keys that have the same values.
func keysByValues(values map[string][]string) (groups [][]string) {
	indexOf := map[string]int{}
	for _, key := range sortedKeys(values) {
		joined := strings.Join(union(values[key]), " ")
		i, seen := indexOf[joined]
		if !seen {
			i = len(groups)
			indexOf[joined] = i
			groups = append(groups, nil)
		}
		groups[i] = append(groups[i], key)
	}
	return groups
}
