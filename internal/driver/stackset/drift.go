package stackset

import (
	"cmp"
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"konverge/internal/awserr"
	"konverge/internal/driver"
	"konverge/internal/resource"
)

const (
	// detectionWait is when to read a detection's result if its event is lost.
	detectionWait = 5 * time.Minute
	maxDrift      = 100
)

// observeDrift adds what the set's last detection found to a repair, and may start the next detection.
func (s *session) observeDrift(ctx context.Context, seen *driver.Observation, f findings, repair *driver.Change, detect bool) error {
	differences := repair.Plan.Differences
	for _, one := range f.live.instances {
		if one.drifted {
			differences = append(differences, resource.Difference{Path: "instances." + one.String(), Change: "Modify", Found: "DRIFTED", Wanted: "IN_SYNC"})
		}
	}
	if len(differences) > 0 {
		repair.Plan.Differences = atMost(differences, maxDrift)
		// No StackSet operation puts back a resource that was changed by hand.
		repair.BestEffort = len(f.calls) == 0
		seen.Change = repair
	}
	if len(f.live.instances) == 0 {
		return nil
	}
	last := cmp.Or(f.live.StackSetDriftDetectionDetails, &types.StackSetDriftDetectionDetails{})
	running := last.DriftDetectionStatus == types.StackSetDriftDetectionStatusInProgress
	hasResult := last.DriftStatus == types.StackSetDriftStatusInSync || last.DriftStatus == types.StackSetDriftStatusDrifted
	seen.DriftUnknown = running || !hasResult
	switch {
	case running:
		seen.LookAgain = detectionWait
	case detect:
		return s.startDetection(ctx, seen, f)
	}
	return nil
}

func (s *session) startDetection(ctx context.Context, seen *driver.Observation, f findings) error {
	// DescribeStackSet need not tell of a detection that is running, and under managed execution another would queue behind it.
	wait, err := s.waitForOthers(ctx, f.live, resource.Updating)
	if wait != nil || err != nil {
		seen.LookAgain = detectionWait
		return err
	}
	_, err = s.client.DetectStackSetDrift(ctx, &cloudformation.DetectStackSetDriftInput{
		StackSetName: f.live.StackSetId, CallAs: s.callAs, OperationPreferences: f.spec.OperationPreferences,
	})
	switch {
	case err == nil || awserr.Is(err, "OperationInProgressException"):
		seen.LookAgain = detectionWait
	case mayPass(err):
		return err
	default:
		seen.Status["driftDetectionError"] = awserr.Message(err)
	}
	return nil
}

// mayPass reports whether an error is worth retrying soon, as throttling is.
func mayPass(err error) bool { return awserr.Classify(err).Retry == resource.RetrySoon }
