package stackset

import (
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"konverge/internal/resource"
)

// memo is what was sent to a set and no read of it shows. It is brought up to date after each
// call, so a chain that stops part-way is never begun again. Its JSON is stored in the record.
type memo struct {
	// SentTemplate fingerprints the template that was sent, and LiveTemplate what AWS then gave back.
	SentTemplate string `json:"template,omitempty"`
	LiveTemplate string `json:"body,omitempty"`
	// Settings fingerprints each setting that was sent, by its path.
	Settings map[string]string `json:"settings,omitempty"`
	// Overrides lists the accounts that have overrides, by fingerprint and then by region.
	Overrides map[string]map[string][]string `json:"overrides,omitempty"`
	// Units are those that were deployed to whole, by "unit/region".
	Units map[string]deployedUnit `json:"units,omitempty"`
	// DroppedUnits are those, as "unit/region", that were removed whole and have not been added since.
	DroppedUnits []string `json:"dropped,omitempty"`
	// An instance is listed under only one unit, though units nest. AlsoIn names, by account,
	// the other units that a call has shown to hold it.
	AlsoIn map[string][]string `json:"within,omitempty"`
}

type deployedUnit struct {
	Excluded []string `json:"except,omitempty"`
	// Empty is set when no instance was listed under it afterwards.
	Empty bool `json:"empty,omitempty"`
	// The call that adds a unit skips the accounts that have instances already, and so does not
	// show whether the unit holds them. SkippedAccounts is set if there were any.
	SkippedAccounts bool `json:"shielded,omitempty"`
}

func parseMemo(text string) *memo {
	m, _ := resource.Decode[memo]([]byte(text)) // A set to which nothing was sent has none.
	if m.Units == nil {
		m.Units = map[string]deployedUnit{}
	}
	if m.AlsoIn == nil {
		m.AlsoIn = map[string][]string{}
	}
	return &m
}

func (m *memo) String() string { return string(resource.Encode(m)) }

// fingerprint stands for some overrides, and is "" for none.
func fingerprint(overrides map[string]string) string {
	if len(overrides) == 0 {
		return ""
	}
	return resource.Digest(overrides)
}

func (m *memo) sentSetting(path string) bool { return m.Settings[path] != "" }

// deployedUnits are the keys of Units.
func (m *memo) deployedUnits() map[site]bool {
	units := map[site]bool{}
	for name := range m.Units {
		units[parseSite(name)] = true
	}
	return units
}

// overrideFingerprints are those of the overrides that each instance was last sent.
func (m *memo) overrideFingerprints() map[site]string {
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

// recordSettings takes in a create or an update of the set. The set has the new values even if the rollout failed.
func (m *memo) recordSettings(applying resource.Applied, live *types.StackSet) {
	sent := parse(applying.Model)
	m.SentTemplate = templateID(sent, applying.Source)
	m.LiveTemplate = sha256Hex(aws.ToString(live.TemplateBody))
	m.Settings = map[string]string{}
	for path, value := range sent.settings() {
		m.Settings[path] = resource.Digest(value)
	}
}

// recordInstanceCall takes in a call on instances that has ended, whether or not it succeeded in all of them.
func (m *memo) recordInstanceCall(done call, operationID string, live *liveSet, wanted *targets) {
	m.recordOverrides(done, operationID, live)
	listed := countByUnit(live.instances)
	switch done.Action {
	case actionAddInstances:
		m.recordMemberships(done, operationID, live)
		m.recordAddedUnits(done, wanted, listed)
	case actionRemoveInstances:
		m.recordRemovedUnits(done, wanted)
		if !done.WholeUnits {
			m.recordRemovedAccounts(done, wanted, listed)
		}
	}
}

// recordOverrides also forgets the instances that are gone.
func (m *memo) recordOverrides(done call, operationID string, live *liveSet) {
	before, sent := m.overrideFingerprints(), fingerprint(done.Overrides)
	m.Overrides = map[string]map[string][]string{}
	for _, one := range live.instances {
		digest := before[one.site]
		if done.Action != actionRemoveInstances && done.reached(one, operationID) {
			digest = sent
		}
		if digest == "" {
			continue
		}
		if m.Overrides[digest] == nil {
			m.Overrides[digest] = map[string][]string{}
		}
		m.Overrides[digest][one.region] = append(m.Overrides[digest][one.region], one.target)
	}
}

func (m *memo) recordMemberships(done call, operationID string, live *liveSet) {
	for _, one := range live.instances {
		listedElsewhere := len(done.Units) > 0 && !slices.Contains(done.Units, one.unit)
		if listedElsewhere && done.reached(one, operationID) {
			m.AlsoIn[one.target] = union(m.AlsoIn[one.target], done.Units)
		}
	}
}

func (m *memo) recordAddedUnits(done call, wanted *targets, listed map[site]int) {
	for _, at := range done.unitSites() {
		m.DroppedUnits = where(m.DroppedUnits, func(name string) bool { return name != at.String() })
		if r := wanted.wholeUnits[at]; r != nil && done.WholeUnits {
			m.Units[at.String()] = deployedUnit{Excluded: r.excluded, Empty: listed[at] == 0, SkippedAccounts: len(done.Accounts) > len(r.excluded)}
		}
	}
}

func (m *memo) recordRemovedUnits(done call, wanted *targets) {
	for _, at := range done.unitSites() {
		if done.WholeUnits {
			m.DroppedUnits = union(m.DroppedUnits, []string{at.String()})
		}
		if wanted.wholeUnits[at] == nil {
			delete(m.Units, at.String())
		}
	}
}

// A removed account may be in any unit of its region, whichever one its instance was listed under.
// recordRemovedAccounts therefore updates the exclusions of them all.
func (m *memo) recordRemovedAccounts(done call, wanted *targets, listed map[site]int) {
	for name, unit := range m.Units {
		at := parseSite(name)
		if !slices.Contains(done.Regions, at.region) {
			continue
		}
		excluded := done.Accounts
		if r := wanted.wholeUnits[at]; r != nil {
			excluded = r.excluded
		}
		unit.Excluded = union(unit.Excluded, excluded)
		unit.Empty = listed[at] == 0
		m.Units[name] = unit
	}
}
