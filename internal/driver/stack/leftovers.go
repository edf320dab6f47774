package stack

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"konverge/internal/resource"
)

// An update or its rollback ends by deleting what the stack no longer has. If that fails, the
// stack is complete all the same, and the resource stays in AWS with nobody to manage it.

const (
	// leftoversWording is in the status reason of such a stack.
	leftoversWording = "could not be deleted"
	maxLeftovers     = 10
)

// leftover is one entry of status.leftBehind.
type leftover struct {
	Name       string `json:"name"`
	Type       string `json:"type"`
	PhysicalID string `json:"physicalId"`
	Reason     string `json:"reason"`
}

func hasLeftovers(live *types.Stack) bool {
	return strings.Contains(aws.ToString(live.StackStatusReason), leftoversWording)
}

// leftovers are the resources that the events of one operation failed to delete, and those of the nested stacks that it updated.
func (s *session) leftovers(ctx context.Context, events []types.StackEvent, prefix string, hidden *masker) ([]leftover, error) {
	var found []leftover
	for _, event := range lastOfEachResource(events) {
		name := prefix + aws.ToString(event.LogicalResourceId)
		switch {
		case event.ResourceStatus == types.ResourceStatusDeleteFailed:
			found = append(found, leftover{
				Name: name, Type: aws.ToString(event.ResourceType), PhysicalID: s.whole(ctx, event.PhysicalResourceId, hidden),
				Reason: s.Shorten.Quote(ctx, aws.ToString(event.ResourceStatusReason), maxFinding, hidden.values),
			})
		case event.ResourceStatus == types.ResourceStatusUpdateComplete && aws.ToString(event.ResourceType) == stackType:
			inner, err := s.history(ctx, aws.ToString(event.PhysicalResourceId), opens)
			if err != nil && !unreadable(err) {
				return nil, err
			}
			// A nested stack with nothing to change is reported as updated, and has only the events of an earlier operation.
			inner = slices.DeleteFunc(inner, func(e types.StackEvent) bool { return aws.ToTime(e.Timestamp).Before(aws.ToTime(events[0].Timestamp)) })
			nested, err := s.leftovers(ctx, inner, name+"/", hidden)
			if err != nil {
				return nil, err
			}
			found = append(found, nested...)
		}
	}
	return found, nil
}

// lastOfEachResource keeps the last event of each physical resource, since CloudFormation tries a delete several times.
func lastOfEachResource(events []types.StackEvent) (last []types.StackEvent) {
	seen := map[[2]string]bool{}
	for _, event := range slices.Backward(events) {
		key := [2]string{aws.ToString(event.LogicalResourceId), aws.ToString(event.PhysicalResourceId)}
		if key[1] != "" && !ofStack(event) && event.HookType == nil && !seen[key] {
			seen[key] = true
			last = append(last, event)
		}
	}
	slices.Reverse(last)
	return last
}

func describeLeftovers(all []leftover) string {
	const named = 3
	var parts []string
	for _, one := range all[:min(len(all), named)] {
		parts = append(parts, fmt.Sprintf("%s (%s %s): %s", one.Name, one.Type, one.PhysicalID, one.Reason))
	}
	if more := len(all) - named; more > 0 {
		parts = append(parts, fmt.Sprintf("and %d more", more))
	}
	return "left behind in AWS, to be deleted by hand: " + strings.Join(parts, "; ")
}

// leftoverFields are the status fields that tell of an update's leftovers.
func leftoverFields(all []leftover) resource.Fields {
	if len(all) == 0 {
		return nil
	}
	return resource.ToFields(struct {
		LeftBehind []leftover `json:"leftBehind"`
		Warning    string     `json:"warning"`
	}{all[:min(len(all), maxLeftovers)], describeLeftovers(all)})
}

// recallLeftovers keeps telling of them until the stack's next update, at no cost in reads.
// Of an update that was not ours, it has only AWS's one sentence.
func (s *session) recallLeftovers(fields resource.Fields, live *types.Stack) {
	switch {
	case s.LastStatus["leftBehind"] != nil && s.Memo == memo(lastUpdate(live)):
		fields["leftBehind"] = s.LastStatus["leftBehind"]
		fields["warning"] = s.LastStatus["warning"]
	case hasLeftovers(live):
		fields["warning"] = fields["stackStatusReason"]
	}
}
