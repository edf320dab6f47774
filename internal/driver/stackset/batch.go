package stackset

import (
	"slices"
	"strings"

	"konverge/internal/resource"
)

const (
	actionCreate = "CreateStackSet"
	actionUpdate = "UpdateStackSet"
	actionDelete = "DeleteStackSet"
	actionAdd    = "CreateStackInstances"
	actionChange = "UpdateStackInstances"
	actionRemove = "DeleteStackInstances"

	// maxUnits is CloudFormation's limit for one call.
	maxUnits = 50
)

// step is one call. It acts on each of its accounts in each of its regions or,
// if it is Whole, on every account of its units but those.
type step struct {
	Action   string   `json:"action"`
	Units    []string `json:"units,omitempty"`
	Accounts []string `json:"accounts,omitempty"`
	Regions  []string `json:"regions,omitempty"`
	Whole    bool     `json:"whole,omitempty"`
	// Overrides replace the instances' own. Reset sends them even if there are none.
	Overrides map[string]string `json:"overrides,omitempty"`
	Reset     bool              `json:"reset,omitempty"`
}

// batches gathers sites into few calls, none of which reaches a site that was not added.
type batches struct {
	order  []*batch
	byKind map[string]*batch
}

type batch struct {
	like  step
	sites []site
	units map[string][]string // by target
}

// add files a site under the call that is like a step. kind tells such calls apart.
func (b *batches) add(like step, kind string, at site, units ...string) {
	if b.byKind == nil {
		b.byKind = map[string]*batch{}
	}
	kind = like.Action + kind
	if b.byKind[kind] == nil {
		b.byKind[kind] = &batch{like: like, units: map[string][]string{}}
		b.order = append(b.order, b.byKind[kind])
	}
	one := b.byKind[kind]
	one.sites = append(one.sites, at)
	for _, unit := range units {
		if unit != "" && !slices.Contains(one.units[at.target], unit) {
			one.units[at.target] = append(one.units[at.target], unit)
		}
	}
}

func (b *batches) addUnit(action string, at site, except []string, r *rule) {
	b.add(step{Action: action, Whole: true, Accounts: except, Overrides: r.overrides}, "unit"+r.digest+resource.Digest(except), at, at.target)
}

func (b *batches) steps() (steps []step) {
	for _, one := range b.order {
		for _, box := range rectangles(one.sites) {
			next := one.like
			if next.Regions = box.regions; !next.Whole {
				next.Accounts = box.targets
			}
			var units []string
			for _, target := range box.targets {
				units = append(units, one.units[target]...)
			}
			if len(units) == 0 {
				steps = append(steps, next)
			}
			for chunk := range slices.Chunk(distinct(units), maxUnits) {
				next.Units = chunk
				steps = append(steps, next)
			}
		}
	}
	return steps
}

type rectangle struct{ targets, regions []string }

// rectangles covers sites exactly, by targets with the same regions or by
// regions with the same targets, whichever takes fewer.
func rectangles(sites []site) []rectangle {
	regionsOf, targetsIn := map[string][]string{}, map[string][]string{}
	for _, at := range sites {
		regionsOf[at.target], targetsIn[at.region] = append(regionsOf[at.target], at.region), append(targetsIn[at.region], at.target)
	}
	rows, columns := alike(regionsOf), alike(targetsIn)
	if len(rows) <= len(columns) {
		return rows
	}
	for i, box := range columns {
		columns[i] = rectangle{box.regions, box.targets}
	}
	return columns
}

// alike joins the keys, as targets, that have the same values, as regions.
func alike(values map[string][]string) (boxes []rectangle) {
	index := map[string]int{}
	for _, key := range sortedKeys(values) {
		list := distinct(values[key])
		joined := strings.Join(list, " ")
		if _, seen := index[joined]; !seen {
			index[joined], boxes = len(boxes), append(boxes, rectangle{regions: list})
		}
		boxes[index[joined]].targets = append(boxes[index[joined]].targets, key)
	}
	return boxes
}
