package stackset

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"konverge/internal/resource"
	"konverge/internal/secret"
)

const (
	maxFailures = 20
	maxReason   = 300
	maxGridRows = 60
)

// setStatus is the status fields of a set.
type setStatus struct {
	ID       string           `json:"stackSetID"`
	ARN      string           `json:"stackSetARN,omitempty"`
	Status   string           `json:"stackSetStatus"`
	Counts   map[string]int   `json:"instances"`
	Failures []failedInstance `json:"failedInstances,omitempty"`
	Grid     *resource.Grid   `json:"grid,omitempty"`
	Warning  string           `json:"warning,omitempty"`
}

type failedInstance struct {
	Account string `json:"account"`
	Region  string `json:"region"`
	Status  string `json:"status"`
	Reason  string `json:"reason,omitempty"`
}

// health sums an instance up. The worst comes first, so that causes are named before the instances that were only cancelled.
type health int

const (
	healthFailed health = iota
	healthInoperable
	healthOutdated
	healthPending
	healthSkipped
	healthDrifted
	healthCurrent
)

// shownAs is each health's letter in the grid, and the count that it adds to.
var shownAs = map[health]struct {
	letter byte
	count  string
}{
	healthFailed:     {'F', "failed"},
	healthInoperable: {'I', "inoperable"},
	healthOutdated:   {'O', "outdated"},
	healthPending:    {'P', "pending"},
	healthSkipped:    {'S', "skipped"},
	healthDrifted:    {'D', "current"},
	healthCurrent:    {'C', "current"},
}

func (i instance) health() health {
	switch {
	case i.current() && i.drifted:
		return healthDrifted
	case i.current():
		return healthCurrent
	case i.inoperable():
		return healthInoperable
	case i.suspended():
		return healthSkipped
	case i.inProgress():
		return healthPending
	case i.detail == types.StackInstanceDetailedStatusFailed || i.detail == types.StackInstanceDetailedStatusFailedImport:
		return healthFailed
	}
	return healthOutdated
}

func (i instance) detailedStatus() string { return cmp.Or(string(i.detail), string(i.status)) }

func worstFirst(instances []instance) []instance {
	return slices.SortedStableFunc(slices.Values(instances), func(a, b instance) int { return cmp.Compare(a.health(), b.health()) })
}

// maskReasons takes secrets and NoEcho values out of the instances' reasons, and cuts them short.
func (s *session) maskReasons(ctx context.Context, live *liveSet, noEcho secret.NoEcho) {
	for i := range live.instances {
		one := &live.instances[i]
		one.reason = s.Shorten.Quote(ctx, one.reason, maxReason, noEcho)
	}
}

func statusOf(live *liveSet) resource.Fields {
	status := setStatus{
		ID:     aws.ToString(live.StackSetId),
		ARN:    aws.ToString(live.StackSetARN),
		Status: string(live.Status),
		Counts: map[string]int{"total": len(live.instances), "current": 0, "pending": 0, "outdated": 0, "failed": 0, "inoperable": 0, "drifted": 0},
		Grid:   gridOf(live.instances),
	}
	for _, one := range live.instances {
		status.Counts[shownAs[one.health()].count]++
		if one.drifted {
			status.Counts["drifted"]++
		}
	}
	if skipped := where(live.instances, instance.suspended); len(skipped) > 0 {
		status.Warning = fmt.Sprintf("CloudFormation skips %s of suspended accounts: %s", countInstances(len(skipped)), listSites(sitesOf(skipped)))
	}
	troubled := where(live.instances, func(one instance) bool { return one.health() < healthPending })
	for _, one := range atMost(worstFirst(troubled), maxFailures) {
		status.Failures = append(status.Failures, failedInstance{one.target, one.region, one.detailedStatus(), one.reason})
	}
	return resource.ToFields(status)
}

// gridOf has a row for each of the worst accounts, with a letter for each region.
func gridOf(instances []instance) *resource.Grid {
	if len(instances) == 0 {
		return nil
	}
	grid := &resource.Grid{Regions: sortedKeys(accountsByRegion(sitesOf(instances))), Accounts: map[string]string{}}
	var accounts []string
	rows := map[string][]byte{}
	for _, one := range worstFirst(instances) {
		if rows[one.target] == nil {
			rows[one.target] = []byte(strings.Repeat("-", len(grid.Regions)))
			accounts = append(accounts, one.target)
		}
		rows[one.target][slices.Index(grid.Regions, one.region)] = shownAs[one.health()].letter
	}
	for _, account := range atMost(accounts, maxGridRows) {
		grid.Accounts[account] = string(rows[account])
	}
	grid.More = len(accounts) - len(grid.Accounts)
	return grid
}

func explainNotCurrent(live *liveSet, instances []instance) string {
	return fmt.Sprintf("%d of %s not CURRENT: %s", len(instances), countInstances(len(live.instances)), listInstances(instances))
}

func listInstances(instances []instance) string {
	var names []string
	for _, one := range worstFirst(instances) {
		name := one.String() + " " + one.detailedStatus()
		if one.reason != "" {
			name += " (" + one.reason + ")"
		}
		names = append(names, name)
	}
	return firstFew(names)
}
