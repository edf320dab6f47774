package stackset

import (
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
)

// targets are the instances that a spec wants. One that is wanted by its
// account follows that rule, and not its unit's.
type targets struct {
	// declared is unset when instances are left to others.
	declared        bool
	accounts, units map[site]*rule
	// followed are the units, whole or filtered, and roots the root's rule in each region.
	followed map[site]bool
	roots    map[string]*rule
}

type rule struct {
	units, except []string
	overrides     map[string]string
	digest        string
}

type problem struct{ field, message string }

func targetsOf(wanted spec) (*targets, *problem) {
	t := &targets{
		declared: wanted.StackInstancesGroup != nil,
		accounts: map[site]*rule{}, units: map[site]*rule{}, followed: map[site]bool{}, roots: map[string]*rule{},
	}
	for i, g := range wanted.StackInstancesGroup {
		if message := t.add(g); message != "" {
			return t, &problem{fmt.Sprintf("spec.stackInstancesGroup[%d].deploymentTargets", i), message}
		}
	}
	return t, nil
}

func (t *targets) add(g group) (problem string) {
	given := g.DeploymentTargets
	r := &rule{units: distinct(given.OrganizationalUnitIds), overrides: g.ParameterOverrides, digest: fingerprint(g.ParameterOverrides)}
	names, into := r.units, t.units
	if len(r.units) == 0 || given.AccountFilterType == types.AccountFilterTypeIntersection {
		names, into = given.Accounts, t.accounts
	} else {
		r.except = distinct(given.Accounts)
	}
	for _, region := range g.Regions {
		for _, name := range names {
			at := site{name, region}
			if other := into[at]; other != nil && (other.digest != r.digest || !slices.Equal(other.except, r.except)) {
				return fmt.Sprintf("an earlier group also targets %s, with other overrides or accounts", at)
			}
			if into[at] = r; strings.HasPrefix(name, "r-") {
				t.roots[region] = r
			}
		}
		for _, unit := range r.units {
			t.followed[site{unit, region}] = true
		}
	}
	return ""
}

// ruleFor is the rule that wants an instance, or nil. excluded is set if a rule leaves it out by name.
func (t *targets) ruleFor(one instance, m *memo) (r *rule, excluded bool) {
	candidates := []*rule{t.accounts[one.site], t.units[site{one.unit, one.region}]}
	for _, unit := range m.Within[one.target] {
		candidates = append(candidates, t.units[site{unit, one.region}])
	}
	for _, r := range append(candidates, t.roots[one.region]) {
		if r == nil {
			continue
		}
		if _, out := slices.BinarySearch(r.except, one.target); !out {
			return r, false
		}
		excluded = true
	}
	return nil, excluded
}

func (t *targets) wants(one instance, m *memo) bool {
	r, _ := t.ruleFor(one, m)
	return r != nil
}

// lagging are the instances that keep a set from being Ready. With no targets declared, that is any that is not CURRENT.
func (t *targets) lagging(live *liveSet, m *memo) []instance {
	return where(live.instances, func(one instance) bool { return !one.current() && (!t.declared || t.wants(one, m)) })
}

// absent are the accounts that are wanted by name and have no instance.
func (t *targets) absent(live *liveSet) []site {
	return slices.DeleteFunc(sortedSites(t.accounts), func(at site) bool {
		_, found := slices.BinarySearchFunc(live.instances, at, instance.compare)
		return found
	})
}
