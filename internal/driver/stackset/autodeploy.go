package stackset

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/organizations"

	"konverge/internal/awserr"
	"konverge/internal/resource"
)

const strayAdvice = "an account that joins there gets the stack, and the set is not Ready until you name that unit again, turn autoDeployment off, " +
	"or apply stackInstancesGroup: [] (which deletes the stacks) and then the targets"

// maxUnitDepth is how deep Organizations lets units nest.
const maxUnitDepth = 5

// No call takes a unit out of automatic deployment: it is known to go only with its last instance.
// A spec that is narrowed can therefore leave strayTargets, to which AWS still deploys by itself.
type strayTargets struct {
	units []site
	// lookupError is why Organizations did not say whether one of them lies within a unit of the spec.
	lookupError string
}

// listAutoTargets reads the units that AWS deploys to by itself.
func (s *session) listAutoTargets(ctx context.Context, live *liveSet) (map[site]bool, error) {
	found := map[site]bool{}
	in := &cloudformation.ListStackSetAutoDeploymentTargetsInput{StackSetName: live.StackSetId, CallAs: s.callAs}
	for {
		out, err := s.client.ListStackSetAutoDeploymentTargets(ctx, in)
		if err != nil {
			return nil, err
		}
		for _, target := range out.Summaries {
			for _, region := range target.Regions {
				found[site{aws.ToString(target.OrganizationalUnitId), region}] = true
			}
		}
		if aws.ToString(out.NextToken) == "" {
			return found, nil
		}
		in.NextToken = out.NextToken
	}
}

// findStrayTargets finds those of a set that has automatic deployment, or is about to.
func (s *session) findStrayTargets(ctx context.Context, c comparison, wanted spec) (strayTargets, error) {
	willBeAutomatic := c.live.deploysAutomatically()
	if wanted.AutoDeployment != nil {
		willBeAutomatic = aws.ToBool(wanted.AutoDeployment.Enabled)
	}
	if !c.wanted.declared || !willBeAutomatic {
		return strayTargets{}, nil
	}
	candidates := c.autoTargets
	if !c.live.deploysAutomatically() {
		candidates = c.memo.deployedUnits()
	}
	var strays strayTargets
	org := &organization{aws: s.AWS, parents: map[string]string{}}
	for _, unit := range sortedSites(candidates) {
		covered, err := org.withinTargets(ctx, unit, c.wanted)
		if err != nil && mayPass(err) {
			return strays, err
		}
		if err != nil {
			strays.lookupError = awserr.Message(err)
		}
		if !covered {
			strays.units = append(strays.units, unit)
		}
	}
	return strays, nil
}

// organization is as much of one as has been read.
type organization struct {
	aws     aws.Config
	parents map[string]string
}

// withinTargets reports whether any account that joins a unit also joins one of the spec's.
func (o *organization) withinTargets(ctx context.Context, unit site, wanted *targets) (bool, error) {
	if wanted.namedUnits[unit] || wanted.roots[unit.region] != nil {
		return true, nil
	}
	regionHasUnits := slices.ContainsFunc(sortedSites(wanted.namedUnits), func(named site) bool { return named.region == unit.region })
	if !regionHasUnits {
		return false, nil
	}
	for depth := 0; depth < maxUnitDepth && strings.HasPrefix(unit.target, "ou-"); depth++ {
		parent, err := o.parent(ctx, unit.target)
		if awserr.Is(err, "ChildNotFoundException") {
			return true, nil // No account can join a unit that is gone.
		}
		if err != nil {
			return false, err
		}
		unit.target = parent
		if wanted.namedUnits[unit] {
			return true, nil
		}
	}
	return false, nil
}

func (o *organization) parent(ctx context.Context, unit string) (string, error) {
	pages := organizations.NewListParentsPaginator(organizations.NewFromConfig(o.aws), &organizations.ListParentsInput{ChildId: &unit})
	for o.parents[unit] == "" && pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return "", err
		}
		for _, parent := range page.Parents {
			o.parents[unit] = aws.ToString(parent.Id)
		}
	}
	return o.parents[unit], nil
}

func (s strayTargets) advice() string {
	if s.lookupError == "" {
		return strayAdvice
	}
	return fmt.Sprintf("%s; if it lies within a unit of the spec, allowing organizations:ListParents is enough (%s)", strayAdvice, s.lookupError)
}

// stall keeps the set from being Ready, or is nil. A unit that has only somebody else's instances is drift, as they are.
func (s strayTargets) stall(live *liveSet, w *work) *resource.Blocked {
	listed, foreign := countByUnit(live.instances), countByUnit(w.foreign)
	units := where(s.units, func(unit site) bool {
		allForeign := listed[unit] > 0 && foreign[unit] == listed[unit]
		return !allForeign
	})
	if len(units) == 0 {
		return nil
	}
	return resource.Block(resource.NotConverging, "automatic deployment still targets %s, which the spec does not name: %s", listSites(units), s.advice()).After(outsideRecheck)
}

// notes say which of the stray targets the work leaves.
func (s strayTargets) notes(live *liveSet, w *work) (notes []string) {
	listed, removed := countByUnit(live.instances), countByUnit(w.removed)
	var stay, mayStay []site
	for _, unit := range s.units {
		losesAllInstances := removed[unit] > 0 && removed[unit] == listed[unit]
		// A unit that is added may prove to hold some of those instances, which are then kept.
		regionGainsUnit := slices.ContainsFunc(w.added, func(added site) bool { return added.isUnit() && added.region == unit.region })
		switch {
		case slices.Contains(w.droppedUnits, unit):
		case !losesAllInstances:
			stay = append(stay, unit)
		case regionGainsUnit:
			mayStay = append(mayStay, unit)
		}
	}
	if len(stay) > 0 {
		notes = append(notes, fmt.Sprintf("%s stays a target of automatic deployment: %s", listSites(stay), s.advice()))
	}
	if len(mayStay) > 0 {
		notes = append(notes, fmt.Sprintf("%s stays a target of automatic deployment if any of its instances is kept: %s", listSites(mayStay), s.advice()))
	}
	return notes
}
