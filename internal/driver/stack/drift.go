package stack

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"konverge/internal/awserr"
	"konverge/internal/driver"
	"konverge/internal/resource"
	"konverge/internal/schema"
)

const (
	// detectionWait is when to read a detection's result if its event is lost.
	detectionWait = time.Minute
	// verifyFor bounds the detections that follow a write, in case they keep failing.
	verifyFor = 10 * time.Minute
	maxDrift  = 100
)

// observeDrift looks at a stack whose spec is the one last applied. It keeps no
// state of its own: the stack tells of its last detection.
func (s *session) observeDrift(ctx context.Context, seen *driver.Observation, live *types.Stack, want driver.Desired, check bool) error {
	next := s.update(live, want)
	wanted, err := s.reveal(ctx, want.Model)
	if err != nil {
		return err
	}
	settings, err := s.settings(ctx, live, wanted)
	if err != nil {
		return err
	}
	differences := settings.differences
	// A new template or NoEcho value shows in nothing but the time.
	updatedByHand := s.Memo != "" && s.Memo != memo(lastUpdate(live))
	if updatedByHand {
		differences = slices.Concat(s.visibleEdits(live, wanted, want.Model), differences,
			[]resource.Difference{{Path: "lastUpdatedTime", Change: "Modify", Found: memo(lastUpdate(live)), Wanted: s.Memo}})
	}
	var verdict types.StackDriftStatus
	if info := live.DriftInformation; info != nil && aws.ToTime(info.LastCheckTimestamp).After(lastUpdate(live)) {
		verdict = info.StackDriftStatus
	}
	seen.DriftUnknown = verdict != types.StackDriftStatusInSync && verdict != types.StackDriftStatusDrifted
	if verdict == types.StackDriftStatusDrifted {
		drifted, err := s.resourceDrift(ctx, live, want.Model)
		if err != nil {
			return err
		}
		differences, next.RevertDrift = append(differences, drifted...), len(drifted) > 0 && !updatedByHand
	}
	stale, err := s.staleParameters(ctx, seen, live, wanted, want.Model)
	if err != nil {
		return err
	}
	onlyStale := len(differences) == 0
	differences = slices.Concat(stale, differences)
	next.Refresh = len(stale) > 0 && !updatedByHand
	if len(differences) > 0 {
		seen.Change = provisional(resource.ActionUpdate, next)
		seen.Change.BestEffort = next.RevertDrift || onlyStale
		seen.Change.Plan.Differences = differences[:min(len(differences), maxDrift)]
		seen.Change.Plan, err = s.Shorten.Plan(ctx, seen.Change.Plan)
		if err != nil {
			return err
		}
	}
	// Drift that is on record stays there until a detection shows what a write did to it.
	verify := verdict == "" && s.Written != nil && s.now().Sub(s.Written.At) < verifyFor && s.DriftOnRecord
	if !check && !verify {
		return nil
	}
	_, err = s.client.DetectStackDrift(ctx, &cloudformation.DetectStackDriftInput{StackName: live.StackId})
	switch {
	case err == nil || invalid(err, "already in progress"):
		seen.LookAgain = detectionWait
	case awserr.Classify(err).Retry == resource.RetrySoon:
		return err
	default:
		seen.Status["driftDetectionError"] = awserr.Message(err)
	}
	return nil
}

// visibleEdits are the declared parameters and tags that the stack no longer has.
func (s *session) visibleEdits(live *types.Stack, wanted spec, model resource.Fields) (found []resource.Difference) {
	hidden := s.masker(model, live.Parameters)
	for _, d := range slices.Concat(
		s.compareMaps("Parameters", parameterMap(live.Parameters), wanted.Parameters, hidden),
		s.compareMaps("Tags", tagMap(live.Tags), wanted.Tags, hidden),
	) {
		field, key, _ := strings.Cut(d.Path, ".")
		ignored := slices.ContainsFunc(s.ignored, func(path schema.Path) bool {
			return strings.EqualFold(path[0], field) && (len(path) == 1 || path[1] == key)
		})
		if d.Change != "Remove" && !ignored && !s.misread(d, model) {
			found = append(found, d)
		}
	}
	return found
}

func (s *session) resourceDrift(ctx context.Context, live *types.Stack, model resource.Fields) ([]resource.Difference, error) {
	hidden := s.masker(model, live.Parameters)
	if err := s.trace(ctx, hidden, &cloudformation.GetTemplateInput{StackName: live.StackId}); err != nil {
		return nil, err
	}
	pages := cloudformation.NewDescribeStackResourceDriftsPaginator(s.client, &cloudformation.DescribeStackResourceDriftsInput{
		StackName:                       live.StackId,
		StackResourceDriftStatusFilters: []types.StackResourceDriftStatus{types.StackResourceDriftStatusModified, types.StackResourceDriftStatusDeleted},
	})
	var found []resource.Difference
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, drift := range page.StackResourceDrifts {
			id := aws.ToString(drift.LogicalResourceId)
			if drift.StackResourceDriftStatus == types.StackResourceDriftStatusDeleted {
				found = append(found, resource.Difference{Path: id, Change: "Add", Wanted: s.whole(ctx, drift.PhysicalResourceId, hidden)})
			}
			for _, property := range drift.PropertyDifferences {
				path := segments(aws.ToString(property.PropertyPath))
				d := resource.Difference{Path: id + "." + strings.Join(path, "."), Change: "Modify", Found: shown(property.ActualValue), Wanted: shown(property.ExpectedValue)}
				// CloudFormation says what happened, and a Difference what would put it right.
				switch property.DifferenceType {
				case types.DifferenceTypeAdd:
					d.Change, d.Wanted = "Remove", nil
				case types.DifferenceTypeRemove:
					d.Change, d.Found = "Add", nil
				}
				found = append(found, hidden.difference(d, id, aws.ToString(drift.ResourceType), path))
			}
		}
	}
	slices.SortStableFunc(found, func(a, b resource.Difference) int { return strings.Compare(a.Path, b.Path) })
	return found, nil
}
