package stack

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
)

const (
	// clockSkew is how far AWS's timestamps may be behind ours.
	clockSkew = 5 * time.Minute
	// maxEventPages bounds a search that no time bounds.
	maxEventPages = 50
)

// ofStack reports whether an event is of the stack itself, not of a resource.
func ofStack(event types.StackEvent) bool {
	return aws.ToString(event.PhysicalResourceId) == aws.ToString(event.StackId)
}

func rollingBack(event types.StackEvent) bool {
	return strings.HasSuffix(string(event.ResourceStatus), "ROLLBACK_IN_PROGRESS")
}

// opens reports whether an event begins a create, an update, an import or a delete.
func opens(event types.StackEvent) bool {
	return ofStack(event) && slices.Contains([]types.ResourceStatus{
		types.ResourceStatusCreateInProgress, types.ResourceStatusUpdateInProgress, types.ResourceStatusImportInProgress, types.ResourceStatusDeleteInProgress,
	}, event.ResourceStatus) && event.DetailedStatus == "" && event.HookType == nil
}

// history reads a stack's events back to the first that passes a test, and returns them oldest first.
func (s *session) history(ctx context.Context, stackID string, last func(types.StackEvent) bool) ([]types.StackEvent, error) {
	var events []types.StackEvent
	pages := cloudformation.NewDescribeStackEventsPaginator(s.client, &cloudformation.DescribeStackEventsInput{StackName: &stackID})
	for n, at := 0, -1; at < 0 && n < maxEventPages && pages.HasMorePages(); n++ {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		if at = slices.IndexFunc(page.StackEvents, last); at >= 0 {
			page.StackEvents = page.StackEvents[:at+1]
		}
		events = append(events, page.StackEvents...)
	}
	slices.Reverse(events)
	return events, nil
}

func (s *session) lastFailedOperation(ctx context.Context, stackID string) ([]types.StackEvent, error) {
	return s.history(ctx, stackID, opens)
}

// operation is what one call did to a stack.
type operation struct {
	// events is nil if the call left no trace.
	events []types.StackEvent
	// end is "" while it runs. overtaken is set if another operation has begun since.
	end       types.StackStatus
	overtaken bool
}

// operation finds the events of the call with a token. Those after its first need
// not carry the token: somebody may have cancelled it.
func (s *session) operation(ctx context.Context, stackID, token string, sent time.Time) (ours operation, err error) {
	mine := func(event types.StackEvent) bool { return aws.ToString(event.ClientRequestToken) == token }
	reached := false
	events, err := s.history(ctx, stackID, func(event types.StackEvent) bool {
		reached = reached || mine(event)
		return reached && ofStack(event) && !mine(event) || aws.ToTime(event.Timestamp).Before(sent.Add(-clockSkew))
	})
	start := slices.IndexFunc(events, mine)
	if start < 0 {
		return ours, err
	}
	for _, event := range events[start:] {
		if ofStack(event) && ours.end != "" && !mine(event) {
			ours.overtaken = true
			break
		}
		ours.events = append(ours.events, event)
		if status := types.StackStatus(event.ResourceStatus); ofStack(event) {
			if ours.end = status; busy(status) {
				ours.end = ""
			}
		}
	}
	return ours, nil
}

// failure is a resource that failed.
type failure struct {
	// path leads through nested stacks, and id is how ResourcesToSkip or RetainResources names it.
	path, id                 string
	typeName, status, reason string
}

// describeFailure names a resource that failed, with the start of AWS's reason.
func (s *session) describeFailure(ctx context.Context, f failure, hidden *masker) string {
	const maxReason = 600
	return fmt.Sprintf("%s (%s) %s: %s", f.path, f.typeName, f.status, s.Shorten.Quote(ctx, f.reason, maxReason, hidden.values))
}

// failed leaves out the resources that were only stopped for another's sake.
func failed(event types.StackEvent) bool {
	reason := aws.ToString(event.ResourceStatusReason)
	return !ofStack(event) && strings.HasSuffix(string(event.ResourceStatus), "_FAILED") && reason != "Resource creation cancelled" && reason != "Resource update cancelled"
}

// failures finds the first resource that failed, and those that block a rollback or a delete.
func (s *session) failures(ctx context.Context, events []types.StackEvent, end types.StackStatus) (first *failure, stuck []failure, err error) {
	const shown = 10
	blocking := end == types.StackStatusDeleteFailed
	for _, event := range events {
		if ofStack(event) && rollingBack(event) && strings.HasSuffix(string(end), "ROLLBACK_FAILED") {
			blocking, stuck = true, nil
		}
		if !failed(event) || first != nil && !blocking || len(stuck) == shown {
			continue
		}
		cause, err := s.rootCause(ctx, event, blocking)
		if err != nil {
			return nil, nil, err
		}
		if end == types.StackStatusDeleteFailed {
			cause.id = aws.ToString(event.LogicalResourceId)
		}
		if first == nil {
			first = &cause
		}
		if blocking {
			stuck = append(stuck, cause)
		}
	}
	// A hook on the whole stack fails it before any resource.
	if at := slices.IndexFunc(events, blockedByHook); at >= 0 && first == nil {
		first = &failure{path: aws.ToString(events[at].LogicalResourceId), typeName: aws.ToString(events[at].ResourceType), status: "blocked"}
	}
	if first != nil {
		first.reason = strings.TrimPrefix(first.reason+hookMessages(events), "; ")
	}
	return first, stuck, nil
}

func blockedByHook(event types.StackEvent) bool {
	return strings.HasSuffix(string(event.HookStatus), "FAILED") && event.HookFailureMode != types.HookFailureModeWarn
}

// hookMessages is what the hooks said. A failed resource's own event only names them.
func hookMessages(events []types.StackEvent) (text string) {
	for _, event := range events {
		if said := fmt.Sprintf("; hook %s: %s", aws.ToString(event.HookType), aws.ToString(event.HookStatusReason)); blockedByHook(event) && !strings.Contains(text, said) {
			text += said
		}
	}
	return text
}

// rootCause follows a failure into nested stacks: to the first there, or to the
// last for one that blocks a rollback or a delete.
func (s *session) rootCause(ctx context.Context, event types.StackEvent, latest bool) (failure, error) {
	id, inner := aws.ToString(event.LogicalResourceId), aws.ToString(event.PhysicalResourceId)
	cause := failure{id, id, aws.ToString(event.ResourceType), string(event.ResourceStatus), aws.ToString(event.ResourceStatusReason)}
	if cause.typeName != stackType || !strings.HasPrefix(inner, "arn:") {
		return cause, nil
	}
	// The nested stack's operation is the one of that kind that was last begun.
	verb, _, _ := strings.Cut(cause.status, "_")
	events, err := s.history(ctx, inner, func(e types.StackEvent) bool {
		return opens(e) && strings.HasPrefix(string(e.ResourceStatus), verb) && !aws.ToTime(e.Timestamp).After(aws.ToTime(event.Timestamp))
	})
	if err != nil && !invalid(err, "does not exist") {
		return cause, err
	}
	if latest {
		slices.Reverse(events)
	}
	at := slices.IndexFunc(events, failed)
	if at < 0 {
		return cause, nil
	}
	if cause, err = s.rootCause(ctx, events[at], latest); !strings.Contains(cause.id, ".") {
		cause.id = aws.ToString(events[at].StackName) + "." + cause.id
	}
	cause.path, cause.reason = id+"/"+cause.path, cause.reason+hookMessages(events)
	return cause, err
}
