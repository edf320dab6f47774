package stackset

import (
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
)

// targets are the instances that a spec wants.
type targets struct {
	// declared is unset for a spec with no stackInstancesGroup, which leaves instances to others.
	declared bool
	// accounts are wanted by name, and wholeUnits with whatever accounts they hold.
	accounts   map[site]*rule
	wholeUnits map[site]*rule
	// roots repeats, by region, the whole units that are the organization's root.
	roots map[string]*rule
	// namedUnits are all the units in the spec, including those that only say where named accounts are.
	namedUnits map[site]bool
}

// rule is what one group of a spec says about its sites.
type rule struct {
	units []string
	// excluded are the accounts that a whole unit leaves out, in order.
	excluded    []string
	overrides   map[string]string
	fingerprint string
}

func (r *rule) agreesWith(other *rule) bool {
	return r.fingerprint == other.fingerprint && slices.Equal(r.excluded, other.excluded)
}

type problem struct{ field, message string }

func targetsOf(wanted spec) (*targets, *problem) {
	t := &targets{
		declared:   wanted.StackInstancesGroup != nil,
		accounts:   map[site]*rule{},
		wholeUnits: map[site]*rule{},
		roots:      map[string]*rule{},
		namedUnits: map[site]bool{},
	}
	for i, g := range wanted.StackInstancesGroup {
		if err := t.add(g); err != nil {
			return t, &problem{fmt.Sprintf("spec.stackInstancesGroup[%d].deploymentTargets", i), err.Error()}
		}
	}
	return t, nil
}

func (t *targets) add(g group) error {
	given := g.DeploymentTargets
	r := &rule{units: union(given.OrganizationalUnitIds), overrides: g.ParameterOverrides, fingerprint: fingerprint(g.ParameterOverrides)}
	names, rules := given.Accounts, t.accounts
	wantsWholeUnits := len(r.units) > 0 && given.AccountFilterType != types.AccountFilterTypeIntersection
	if wantsWholeUnits {
		names, rules = r.units, t.wholeUnits
		r.excluded = union(given.Accounts)
	}
	for _, region := range g.Regions {
		for _, name := range names {
			at := site{name, region}
			if earlier := rules[at]; earlier != nil && !earlier.agreesWith(r) {
				return fmt.Errorf("an earlier group also targets %s, with other overrides or accounts", at)
			}
			rules[at] = r
			if strings.HasPrefix(name, "r-") {
				t.roots[region] = r
			}
		}
		for _, unit := range r.units {
			t.namedUnits[site{unit, region}] = true
		}
	}
	return nil
}

// ruleFor is the rule that wants an instance, or nil. Several groups may reach one account, and the
// most specific governs: its own name, then its unit, then the root. If none wants it, excluded
// says whether one leaves it out by name.
func (t *targets) ruleFor(one instance, m *memo) (r *rule, excluded bool) {
	candidates := []*rule{t.accounts[one.site], t.wholeUnits[one.unitSite()]}
	for _, unit := range m.AlsoIn[one.target] {
		candidates = append(candidates, t.wholeUnits[site{unit, one.region}])
	}
	candidates = append(candidates, t.roots[one.region])
	for _, candidate := range candidates {
		if candidate == nil {
			continue
		}
		if !inSorted(candidate.excluded, one.target) {
			return candidate, false
		}
		excluded = true
	}
	return nil, excluded
}

func (t *targets) wants(one instance, m *memo) bool {
	r, _ := t.ruleFor(one, m)
	return r != nil
}

// notCurrent are the wanted instances that are not CURRENT and could be. With no targets declared, every instance counts as wanted.
func (t *targets) notCurrent(live *liveSet, m *memo) []instance {
	return where(live.instances, func(one instance) bool {
		if one.current() || one.suspended() {
			return false
		}
		return !t.declared || t.wants(one, m)
	})
}

// missingAccounts are those that are wanted by name and have no instance.
func (t *targets) missingAccounts(live *liveSet) []site {
	return where(sortedSites(t.accounts), func(at site) bool { return !hasSite(live.instances, at) })
}
