package cloudcontrol

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/aws/aws-sdk-go-v2/service/ssm/types"

	"konverge/internal/driver"
	"konverge/internal/manifest"
	"konverge/internal/resource"
)

const (
	// optionWait is kept from AWS. Its handler can take an earlier run's success
	// for this version's, and a change of it alone would run the document.
	optionWait = "WaitForSuccessTimeoutSeconds"
	// followRun is how long after a change a pending run is followed for status's sake.
	followRun = 30 * time.Minute
	// maxRunPages bounds the search for a successful run.
	maxRunPages = 5
)

// association runs a document on nodes whenever it is created or updated, and
// exists whether or not that worked.
type association struct{ *session }

func newAssociation(s *session) driver.Session { return association{s} }

// Bind implements driver.Session.
func (a association) Bind(ctx context.Context, spec resource.Fields) (driver.Desired, error) {
	want, err := a.session.Bind(ctx, spec)
	want.Names = nil // Many associations may have one name.
	if seconds, ok := manifest.Text(want.Model[optionWait]); ok {
		options := map[string]string{optionWait: seconds}
		maps.Copy(options, want.Options)
		want.Options = options
		delete(want.Model, optionWait)
	}
	return want, err
}

func runsNow(model resource.Fields) bool { return model["ApplyOnlyAtCronInterval"] != true }

const runsNowNote = "the document runs now, on every target"

// Create implements driver.Session.
func (a association) Create(ctx context.Context, want driver.Desired) (driver.Change, error) {
	change, err := a.session.Create(ctx, want)
	if runsNow(want.Model) {
		change.Plan.Notes = append(change.Plan.Notes, runsNowNote)
	}
	return change, err
}

// Delete implements driver.Session.
func (a association) Delete(ctx context.Context, object resource.Object) (*driver.Change, error) {
	change, err := a.session.Delete(ctx, object)
	if err == nil {
		change.Plan.Notes = append(change.Plan.Notes, "what it has done on its targets is not undone")
	}
	return change, err
}

// runs is what the SSM API adds to status.
type runs struct {
	ARN      string `json:"arn"`
	Version  string `json:"associationVersion"`
	Overview struct {
		Status         string           `json:"status"`
		DetailedStatus string           `json:"detailedStatus,omitempty"`
		Counts         map[string]int32 `json:"counts,omitempty"`
	} `json:"overview"`
	LastRun     *time.Time        `json:"lastExecutionDate,omitempty"`
	LastSuccess *time.Time        `json:"lastSuccessfulExecutionDate,omitempty"`
	Warning     string            `json:"warning,omitempty"`
	TagsAll     map[string]string `json:"tagsAll,omitempty"`
}

// Observe implements driver.Session.
func (a association) Observe(ctx context.Context, want driver.Desired, object resource.Object, check bool) (driver.Observation, error) {
	seen, err := a.session.Observe(ctx, want, object, check)
	if err != nil || a.found == nil {
		return seen, err
	}
	if seen.Change != nil && runsNow(want.Model) && a.onlyDefaultTags(seen.Change.Plan) {
		seen.Change = nil // They go with the next update. A provider's tag is no reason to run on a fleet.
	}
	if change := seen.Change; change != nil && runsNow(want.Model) {
		change.Plan.Destructive, change.Plan.Notes = true, append(change.Plan.Notes, runsNowNote)
	}
	client := ssm.NewFromConfig(a.AWS)
	out, err := client.DescribeAssociation(ctx, &ssm.DescribeAssociationInput{AssociationId: &object.Identifier})
	if err != nil {
		return seen, err
	}
	if out.AssociationDescription == nil {
		return seen, fmt.Errorf("SSM's reply has no description of association %s", object.Identifier)
	}
	status := a.runsOf(object, out.AssociationDescription)
	maps.Copy(seen.Status, resource.ToFields(status))
	age := a.now().Sub(aws.ToTime(out.AssociationDescription.LastUpdateAssociationDate))
	recheck := min(max(age/8, time.Second), 25*time.Second)
	timeout, waits := want.Options[optionWait]
	if !waits || seen.Change != nil || a.Memo == status.Version {
		if status.Overview.Status == "Pending" && age < followRun && !check && runsNow(want.Model) {
			seen.LookAgain = max(recheck, age/2)
		}
		return seen, nil
	}
	run, err := bestRun(ctx, client, object.Identifier, status.Version)
	limit, _ := time.ParseDuration(timeout + "s")
	switch outcome := aws.ToString(run.Status); {
	case err != nil:
		return seen, err
	case outcome == "Success":
		seen.Memo = status.Version // One is enough, whatever later runs do.
	case outcome == "Failed" || outcome == "TimedOut":
		seen.Unready = resource.Block(resource.Error, "the run of version %s ended %s %s; fix the document or its nodes, and it is Ready after a run that succeeds",
			status.Version, outcome, aws.ToString(run.ResourceCountByStatus))
	case age >= limit:
		seen.Unready = resource.Block(resource.Error, "no run of version %s has succeeded within %s; check that its nodes are online", status.Version, limit)
	default:
		seen.Unready = resource.Block(resource.Updating, "it exists, and version %s has yet to run successfully", status.Version).After(min(recheck, limit-age))
	}
	return seen, nil
}

// onlyDefaultTags reports whether a plan changes nothing but tags that the spec itself neither has nor has just dropped.
func (a association) onlyDefaultTags(plan resource.Plan) bool {
	edited := a.Applied != nil && a.Applied.Generation != a.Generation
	return !slices.ContainsFunc(plan.Differences, func(difference resource.Difference) bool {
		key, isTag := a.tagKey(difference)
		if difference.Change == "Remove" {
			return !isTag || edited
		}
		return !isTag || slices.ContainsFunc(tagsOf(a.own), func(tag [2]string) bool { return tag[0] == key })
	})
}

// tagsOf lists a model's tags as keys and values.
func tagsOf(model resource.Fields) (pairs [][2]string) {
	tags, _ := model["Tags"].([]any)
	for _, tag := range tags {
		pair, _ := tag.(resource.Fields)
		key, _ := manifest.Text(pair["Key"])
		value, _ := manifest.Text(pair["Value"])
		pairs = append(pairs, [2]string{key, value})
	}
	return pairs
}

func (a association) runsOf(object resource.Object, described *types.AssociationDescription) runs {
	target := a.Target
	status := runs{
		ARN:     fmt.Sprintf("arn:%s:ssm:%s:%s:association/%s", a.Partition, target.Region, target.AccountID, object.Identifier),
		Version: aws.ToString(described.AssociationVersion), LastRun: described.LastExecutionDate, LastSuccess: described.LastSuccessfulExecutionDate,
		TagsAll: map[string]string{},
	}
	if overview := described.Overview; overview != nil {
		status.Overview.Status, status.Overview.DetailedStatus = aws.ToString(overview.Status), aws.ToString(overview.DetailedStatus)
		status.Overview.Counts = overview.AssociationStatusAggregatedCount
	}
	if status.Overview.Status == "Success" && len(status.Overview.Counts) == 0 {
		status.Warning = "its targets match no node, so it has run nowhere"
	}
	masked, _ := mask(a.found.model, nil, a.hidden()).(resource.Fields)
	for _, tag := range tagsOf(masked) {
		status.TagsAll[tag[0]] = tag[1]
	}
	return status
}

// bestRun is a version's successful run, else its latest. The overview will not
// do: just after an update it still speaks of the version before.
func bestRun(ctx context.Context, client *ssm.Client, id, version string) (best types.AssociationExecution, err error) {
	pages := ssm.NewDescribeAssociationExecutionsPaginator(client, &ssm.DescribeAssociationExecutionsInput{AssociationId: &id})
	for n := 0; n < maxRunPages && pages.HasMorePages(); n++ {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return best, err
		}
		for _, run := range page.AssociationExecutions {
			switch {
			case aws.ToString(run.AssociationVersion) != version:
			case aws.ToString(run.Status) == "Success":
				return run, nil
			case aws.ToTime(run.CreatedTime).After(aws.ToTime(best.CreatedTime)):
				best = run
			}
		}
	}
	return best, nil
}
