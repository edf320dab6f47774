package stackset

import (
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
)

// No call takes a unit out of automatic deployment. It is known to go only with its last instance.
const leftoverAdvice = "an account that joins there gets the stack, even outside the units of the spec; to end that, turn autoDeployment off, " +
	"or apply stackInstancesGroup: [] (which deletes the stacks) and then the targets"

// leftovers are the units, among those that AWS follows, that the spec does not name.
func (c comparison) leftovers(following map[site]bool) []site {
	return slices.DeleteFunc(sortedSites(following), func(at site) bool { return c.wanted.followed[at] || c.wanted.roots[at.region] != nil })
}

// leftoverWarning is for a set's status. It is empty when AWS follows only what the spec names.
func (c comparison) leftoverWarning() string {
	units := c.leftovers(c.following)
	if len(units) == 0 {
		return ""
	}
	return fmt.Sprintf("automatic deployment still targets %s, which the spec does not name: %s", listSites(units), leftoverAdvice)
}

// leftoverNotes say which units automatic deployment will follow after a change, although the spec does not name them.
func (c comparison) leftoverNotes(w *work, wanted spec) (notes []string) {
	if !c.wanted.declared || wanted.AutoDeployment != nil && !aws.ToBool(wanted.AutoDeployment.Enabled) || wanted.AutoDeployment == nil && !c.automatic {
		return nil
	}
	following := c.following
	if !c.automatic { // It is about to be turned on.
		following = map[site]bool{}
		for name := range c.memo.Units {
			following[siteOf(name)] = true
		}
	}
	listed, removed := map[site]int{}, map[site]int{}
	for _, one := range c.live.instances {
		listed[site{one.unit, one.region}]++
	}
	for _, one := range w.removed {
		removed[site{one.unit, one.region}]++
	}
	var sure, likely []site
	for _, at := range c.leftovers(following) {
		switch {
		case slices.Contains(w.dropped, at):
		case removed[at] == 0 || removed[at] < listed[at]:
			sure = append(sure, at)
		case slices.ContainsFunc(w.added, func(added site) bool { return isUnit(added) && added.region == at.region }):
			likely = append(likely, at)
		}
	}
	if len(sure) > 0 {
		notes = append(notes, fmt.Sprintf("%s stays a target of automatic deployment: %s", listSites(sure), leftoverAdvice))
	}
	if len(likely) > 0 {
		notes = append(notes, fmt.Sprintf("%s stays a target of automatic deployment if any of its instances is kept: %s", listSites(likely), leftoverAdvice))
	}
	return notes
}
