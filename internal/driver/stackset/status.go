package stackset

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"konverge/internal/driver/template"
	"konverge/internal/resource"
	"konverge/internal/secret"
)

const (
	maxFailures = 20
	maxNamed    = 3
	maxReason   = 300
	maxRows     = 60
)

type failure struct {
	Account string `json:"account"`
	Region  string `json:"region"`
	Status  string `json:"status"`
	Reason  string `json:"reason,omitempty"`
}

// cell is an instance's letter in the grid, and its name among the counts.
func (i instance) cell() (byte, string) {
	switch {
	case i.current() && i.drifted:
		return 'D', "current"
	case i.current():
		return 'C', "current"
	case i.inoperable():
		return 'I', "inoperable"
	case i.moving():
		return 'P', "pending"
	case i.detail == types.StackInstanceDetailedStatusFailed || i.detail == types.StackInstanceDetailedStatusFailedImport:
		return 'F', "failed"
	}
	return 'O', "outdated"
}

// hideValues takes secrets and NoEcho values out of the instances' reasons, and only then cuts them short.
func (s *session) hideValues(ctx context.Context, live *liveSet, wanted spec) {
	var values []string
	for name, shown := range specOf(live.StackSet).Parameters {
		if shown != template.NoEcho {
			continue
		}
		for _, p := range append(s.earlier(), wanted) {
			values = append(values, p.Parameters[name])
			for _, g := range p.StackInstancesGroup {
				values = append(values, g.ParameterOverrides[name])
			}
		}
	}
	noEcho := secret.NewNoEcho(distinct(values))
	for i := range live.instances {
		one := &live.instances[i]
		if one.reason != "" {
			one.reason = s.Shorten.Quote(ctx, one.reason, maxReason, noEcho)
		}
	}
}

// worstFirst puts the causes before the instances that were only cancelled.
func worstFirst(instances []instance) []instance {
	rank := func(one instance) int {
		letter, _ := one.cell()
		return strings.IndexByte("FIOPDC", letter)
	}
	return slices.SortedStableFunc(slices.Values(instances), func(a, b instance) int { return rank(a) - rank(b) })
}

func status(live *liveSet) resource.Fields {
	counts := map[string]int{"total": len(live.instances), "current": 0, "pending": 0, "outdated": 0, "failed": 0, "inoperable": 0, "drifted": 0}
	for _, one := range live.instances {
		_, name := one.cell()
		if counts[name]++; one.drifted {
			counts["drifted"]++
		}
	}
	var failures []failure
	troubled := worstFirst(where(live.instances, func(one instance) bool { return !one.current() && !one.moving() }))
	for _, one := range troubled[:min(len(troubled), maxFailures)] {
		failures = append(failures, failure{one.target, one.region, cmp.Or(string(one.detail), string(one.status)), one.reason})
	}
	return resource.ToFields(struct {
		ID       string         `json:"stackSetID"`
		ARN      string         `json:"stackSetARN,omitempty"`
		Status   string         `json:"stackSetStatus"`
		Counts   map[string]int `json:"instances"`
		Failures []failure      `json:"failedInstances,omitempty"`
		Grid     *resource.Grid `json:"grid,omitempty"`
	}{aws.ToString(live.StackSetId), aws.ToString(live.StackSetARN), string(live.Status), counts, failures, grid(live.instances)})
}

func grid(instances []instance) *resource.Grid {
	if len(instances) == 0 {
		return nil
	}
	g, rows := &resource.Grid{Accounts: map[string]string{}}, map[string][]byte{}
	for _, one := range instances {
		if !slices.Contains(g.Regions, one.region) {
			g.Regions = append(g.Regions, one.region)
		}
	}
	slices.Sort(g.Regions)
	var accounts []string
	for _, one := range worstFirst(instances) {
		if rows[one.target] == nil {
			rows[one.target], accounts = []byte(strings.Repeat("-", len(g.Regions))), append(accounts, one.target)
		}
		rows[one.target][slices.Index(g.Regions, one.region)], _ = one.cell()
	}
	for _, account := range accounts[:min(len(accounts), maxRows)] {
		g.Accounts[account] = string(rows[account])
	}
	g.More = len(accounts) - len(g.Accounts)
	return g
}

// explain says which instances are not CURRENT, and why.
func explain(live *liveSet, lagging []instance) string {
	return fmt.Sprintf("%d of %s not CURRENT: %s", len(lagging), count(len(live.instances)), listInstances(lagging))
}

func listInstances(instances []instance) string {
	var named []string
	for _, one := range worstFirst(instances) {
		named = append(named, strings.TrimSuffix(fmt.Sprintf("%s %s (%s)", one.site, cmp.Or(string(one.detail), string(one.status)), one.reason), " ()"))
	}
	return firstFew(named)
}

func listSites(sites []site) string {
	var named []string
	for _, at := range sites {
		named = append(named, at.String())
	}
	return firstFew(named)
}

func firstFew(named []string) string {
	if len(named) > maxNamed {
		return fmt.Sprintf("%s and %d more", strings.Join(named[:maxNamed], ", "), len(named)-maxNamed)
	}
	return strings.Join(named, ", ")
}
