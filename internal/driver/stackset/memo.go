package stackset

import (
	"slices"
	"strings"

	"konverge/internal/resource"
)

// memo is what was sent to a set and no read of it shows. It is brought up to
// date after each call, so a chain that stops part-way is never begun again.
type memo struct {
	// Template fingerprints the template that was sent, and Body what AWS then gave back.
	Template string `json:"template,omitempty"`
	Body     string `json:"body,omitempty"`
	// Settings fingerprints each setting that was sent, by its path.
	Settings map[string]string `json:"settings,omitempty"`
	// Overrides lists the accounts that have overrides, by fingerprint and then by region.
	Overrides map[string]map[string][]string `json:"overrides,omitempty"`
	// Units are those that were deployed to whole, by "unit/region".
	Units map[string]deployedUnit `json:"units,omitempty"`
	// Dropped are the units, as "unit/region", that were removed whole and have not been added since.
	Dropped []string `json:"dropped,omitempty"`
	// Within names, by account, units that hold it although its instances are listed under another.
	Within map[string][]string `json:"within,omitempty"`
}

type deployedUnit struct {
	Except []string `json:"except,omitempty"`
	// Empty is set when no instance was listed under it afterwards.
	Empty bool `json:"empty,omitempty"`
	// Shielded is set when accounts that had instances were kept from the call, so it may hold some of them.
	Shielded bool `json:"shielded,omitempty"`
}

func (s *session) memo() *memo {
	m := &memo{}
	if s.Memo != "" {
		*m, _ = resource.Decode[memo]([]byte(s.Memo))
	}
	if m.Units == nil {
		m.Units = map[string]deployedUnit{}
	}
	if m.Within == nil {
		m.Within = map[string][]string{}
	}
	return m
}

func (m *memo) String() string { return string(resource.Encode(m)) }

func fingerprint(overrides map[string]string) string {
	if len(overrides) == 0 {
		return ""
	}
	return resource.Digest(overrides)
}

func (m *memo) overrides() map[site]string {
	bySite := map[site]string{}
	for digest, regions := range m.Overrides {
		for region, accounts := range regions {
			for _, account := range accounts {
				bySite[site{account, region}] = digest
			}
		}
	}
	return bySite
}

// note takes in a call on instances that has ended, whether or not it succeeded in all of them.
func (m *memo) note(done step, operation string, live *liveSet, wanted *targets) {
	had, listed, occupied := m.overrides(), map[string]bool{}, map[site]bool{}
	for _, account := range done.Accounts {
		listed[account] = true
	}
	m.Overrides = map[string]map[string][]string{}
	for _, one := range live.instances {
		occupied[site{one.unit, one.region}] = true
		reached := slices.Contains(done.Regions, one.region) && listed[one.target] != done.Whole &&
			(!done.Whole || one.lastOperation == operation || slices.Contains(done.Units, one.unit))
		digest := had[one.site]
		if reached && done.Action != actionRemove {
			digest = fingerprint(done.Overrides)
		}
		if reached && done.Action == actionAdd && len(done.Units) > 0 && !slices.Contains(done.Units, one.unit) {
			m.Within[one.target] = distinct(slices.Concat(m.Within[one.target], done.Units))
		}
		if digest != "" && m.Overrides[digest] == nil {
			m.Overrides[digest] = map[string][]string{}
		}
		if digest != "" {
			m.Overrides[digest][one.region] = append(m.Overrides[digest][one.region], one.target)
		}
	}
	m.noteUnits(done, wanted, occupied)
}

func (m *memo) noteUnits(done step, wanted *targets, occupied map[site]bool) {
	for _, unit := range done.Units {
		for _, region := range done.Regions {
			at := site{unit, region}
			if done.Action == actionAdd {
				m.Dropped = slices.DeleteFunc(m.Dropped, func(name string) bool { return name == at.String() })
			} else if done.Action == actionRemove && done.Whole {
				m.Dropped = distinct(append(m.Dropped, at.String()))
			}
			switch rule := wanted.units[at]; {
			case rule == nil && done.Action == actionRemove:
				delete(m.Units, at.String())
			case rule != nil && done.Action == actionAdd && done.Whole:
				m.Units[at.String()] = deployedUnit{Except: rule.except, Empty: !occupied[at], Shielded: len(done.Accounts) > len(rule.except)}
			}
		}
	}
	if done.Action != actionRemove || done.Whole {
		return
	}
	// The accounts may be in any unit, whichever one their instances were listed under.
	for name, was := range m.Units {
		at, left := siteOf(name), done.Accounts
		if rule := wanted.units[at]; rule != nil {
			left = rule.except
		}
		if slices.Contains(done.Regions, at.region) {
			m.Units[name] = deployedUnit{Except: distinct(slices.Concat(was.Except, left)), Empty: !occupied[at], Shielded: was.Shielded}
		}
	}
}

func siteOf(name string) site {
	target, region, _ := strings.Cut(name, "/")
	return site{target, region}
}
