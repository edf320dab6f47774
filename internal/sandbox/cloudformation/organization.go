package cloudformation

import (
	"maps"
	"slices"
	"time"

	"konverge/internal/sandbox/sim"
)

// Organization is the accounts that StackSets deploy to, and how they behave.
type Organization struct {
	Root, Management string
	// Delegates may call as DELEGATED_ADMIN.
	Delegates []string
	// Units and Accounts give the parent of each: a unit or the root.
	Units, Accounts map[string]string
	// Failing gives the reason why every stack operation fails in an account.
	Failing map[string]string
	// Suspended are the accounts that every operation skips.
	Suspended []string
	// Drifted are the instances, as "account/region", in which a detection finds drift.
	Drifted []string
	// StackTime is how long one instance takes. When it is zero, a whole operation takes one latency.
	StackTime time.Duration
}

func defaultOrganization() Organization {
	const root, security, workloads, production = "r-sand", "ou-sand-security", "ou-sand-workloads", "ou-sand-production"
	return Organization{
		Root: root, Management: sim.HomeAccount, Failing: map[string]string{},
		Units:    map[string]string{security: root, workloads: root, production: workloads},
		Accounts: map[string]string{"111111111111": security, "222222222222": workloads, "333333333333": production, "444444444444": production},
	}
}

func (o *Organization) holds(unit, account string) bool {
	for parent := o.Accounts[account]; parent != ""; parent = o.Units[parent] {
		if parent == unit {
			return account != o.Management
		}
	}
	return false
}

// EditOrganization changes the organization. Sets with automatic deployment follow the accounts that move.
func (s *Service) EditOrganization(edit func(*Organization)) {
	before := s.organization
	before.Units, before.Accounts = maps.Clone(before.Units), maps.Clone(before.Accounts)
	edit(&s.organization)
	for _, set := range s.sets {
		if !set.deleted && set.auto != nil && set.auto.Enabled {
			s.autoDeploy(set, &before)
		}
	}
}

// autoDeploy knows nothing of account filters or overrides, as in AWS.
func (s *Service) autoDeploy(set *stackSet, before *Organization) {
	var joined, left []placement
	for _, unit := range sortedKeys(set.targets) {
		for _, account := range sortedKeys(s.organization.Accounts) {
			for _, region := range set.targets[unit] {
				if s.organization.holds(unit, account) && !before.holds(unit, account) && set.instances[site{account, region}] == nil {
					joined = append(joined, placement{site{account, region}, unit})
				}
			}
		}
	}
	for _, one := range set.list() {
		covers := func(unit string) bool {
			return s.organization.holds(unit, one.account) && slices.Contains(set.targets[unit], one.region)
		}
		if units := sortedKeys(set.targets); before.holds(one.unit, one.account) && !s.organization.holds(one.unit, one.account) {
			if i := slices.IndexFunc(units, covers); i >= 0 {
				one.unit = units[i]
			} else {
				left = append(left, one.placement)
			}
		}
	}
	if joined != nil {
		s.enqueue(set, &setOperation{id: s.World.UUID(), action: "CREATE", places: joined})
	}
	if left != nil {
		s.enqueue(set, &setOperation{id: s.World.UUID(), action: "DELETE", places: left, retain: set.auto.RetainStacksOnAccountRemoval})
	}
}
