package stackset

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"konverge/internal/awserr"
	"konverge/internal/driver"
)

// site is an account, or a unit, in a region.
type site struct{ target, region string }

func parseSite(text string) site {
	target, region, _ := strings.Cut(text, "/")
	return site{target, region}
}

func (at site) String() string { return at.target + "/" + at.region }

// isUnit tells "ou-…" and "r-…" from an account's digits.
func (at site) isUnit() bool { return strings.Contains(at.target, "-") }

func (at site) compare(other site) int {
	return cmp.Or(cmp.Compare(at.target, other.target), cmp.Compare(at.region, other.region))
}

// instance is one as ListStackInstances gives it. Its site is its account and region.
type instance struct {
	site
	// unit is the one by which it was first targeted, which need not be its account's parent.
	unit          string
	status        types.StackInstanceStatus
	detail        types.StackInstanceDetailedStatus
	reason        string
	lastOperation string
	drifted       bool
}

func instanceOf(summary types.StackInstanceSummary) instance {
	one := instance{
		site:          site{aws.ToString(summary.Account), aws.ToString(summary.Region)},
		unit:          aws.ToString(summary.OrganizationalUnitId),
		status:        summary.Status,
		reason:        aws.ToString(summary.StatusReason),
		lastOperation: aws.ToString(summary.LastOperationId),
		drifted:       summary.DriftStatus == types.StackDriftStatusDrifted,
	}
	if summary.StackInstanceStatus != nil {
		one.detail = summary.StackInstanceStatus.DetailedStatus
	}
	return one
}

// unitSite is the unit and region that an instance is listed under.
func (i instance) unitSite() site { return site{i.unit, i.region} }

func (i instance) current() bool { return i.status == types.StackInstanceStatusCurrent }

// inoperable is an instance whose delete failed. Updates skip it.
func (i instance) inoperable() bool { return i.status == types.StackInstanceStatusInoperable }

// suspended is an instance that the last operation skipped, as every other will while its account is suspended.
func (i instance) suspended() bool {
	return !i.current() && i.detail == types.StackInstanceDetailedStatusSkippedSuspendedAccount
}

func (i instance) inProgress() bool {
	if i.current() {
		return false
	}
	return i.detail == types.StackInstanceDetailedStatusPending || i.detail == types.StackInstanceDetailedStatusRunning
}

// liveSet is a set with all its instances, in order of site.
type liveSet struct {
	*types.StackSet
	instances []instance
}

// noSet is what a create is compared with.
func noSet() *liveSet { return &liveSet{StackSet: &types.StackSet{}} }

func (l *liveSet) exists() bool { return l.StackSetId != nil }

func (l *liveSet) deploysAutomatically() bool {
	return l.AutoDeployment != nil && aws.ToBool(l.AutoDeployment.Enabled)
}

// hasSite searches instances that are in order of site.
func hasSite(instances []instance, at site) bool {
	_, found := slices.BinarySearchFunc(instances, at, instance.compare)
	return found
}

func countByUnit(instances []instance) map[site]int {
	counts := map[site]int{}
	for _, one := range instances {
		counts[one.unitSite()]++
	}
	return counts
}

func sitesOf(instances []instance) (sites []site) {
	for _, one := range instances {
		sites = append(sites, one.site)
	}
	return sites
}

// describe reads a set by name or id. It is nil for one that is deleted or never was.
func (s *session) describe(ctx context.Context, name string) (*types.StackSet, error) {
	out, err := s.client.DescribeStackSet(ctx, &cloudformation.DescribeStackSetInput{StackSetName: &name, CallAs: s.callAs})
	switch {
	case awserr.Is(err, setNotFound):
		return nil, nil
	case err != nil:
		return nil, err
	case out.StackSet == nil:
		return nil, errors.New("the reply to DescribeStackSet holds no StackSet")
	case out.StackSet.Status == types.StackSetStatusDeleted:
		return nil, nil
	}
	out.StackSet.PermissionModel = cmp.Or(out.StackSet.PermissionModel, types.PermissionModelsSelfManaged)
	return out.StackSet, nil
}

// read is describe with the instances.
func (s *session) read(ctx context.Context, id string) (*liveSet, error) {
	kept := s.takeFinalRead()
	if kept != nil && aws.ToString(kept.StackSetId) == id {
		return kept, nil
	}
	set, err := s.describe(ctx, id)
	if err != nil || set == nil {
		return nil, err
	}
	live := &liveSet{StackSet: set}
	pages := cloudformation.NewListStackInstancesPaginator(s.client,
		&cloudformation.ListStackInstancesInput{StackSetName: &id, CallAs: s.callAs, MaxResults: aws.Int32(pageSize)})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, summary := range page.Summaries {
			live.instances = append(live.instances, instanceOf(summary))
		}
	}
	slices.SortFunc(live.instances, func(a, b instance) int { return a.compare(b.site) })
	return live, nil
}

// keptRead is a read that only the step which made it may use.
type keptRead struct {
	step driver.StepID
	live *liveSet
}

func (s *session) keepFinalRead(live *liveSet) { s.finalRead.Store(&keptRead{s.Step, live}) }

// takeFinalRead gives up the read that ended a chain, if this step made it.
func (s *session) takeFinalRead() *liveSet {
	kept := s.finalRead.Load()
	madeByThisStep := kept != nil && s.Step != 0 && kept.step == s.Step
	if !madeByThisStep {
		return nil
	}
	s.finalRead.CompareAndSwap(kept, nil)
	return kept.live
}
