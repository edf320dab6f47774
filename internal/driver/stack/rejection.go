package stack

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"konverge/internal/awserr"
	"konverge/internal/resource"
)

const (
	// maxFindings is how many of early validation's findings a message or a plan names.
	maxFindings = 5
	maxFinding  = 400
	// maxNesting bounds a descent into nested stacks.
	maxNesting = 20
)

// failedChild finds the nested change set that a parent's reason points to, which is all that it says.
var failedChild = regexp.MustCompile(`Nested change set (arn:\S+) was not successfully created`)

// rejection is why a change set failed.
type rejection struct {
	// words are AWS's own and unmasked, and message is fit to be shown.
	words, message string
	// invalid is set if early validation found a fault.
	invalid bool
}

// rejection follows a failure into nested change sets, and asks early validation for its findings.
// They go with the change set, so this comes before it is deleted.
func (s *session) rejection(ctx context.Context, set *changeSet, model resource.Fields) (rejection, error) {
	hidden, where := s.masker(model, set.Parameters), ""
	for range maxNesting {
		match := failedChild.FindStringSubmatch(aws.ToString(set.StatusReason))
		if match == nil {
			break
		}
		child, err := s.changeSet(ctx, match[1], nil)
		if throttled(err) {
			return rejection{}, err
		}
		if child == nil || child.StatusReason == nil {
			break
		}
		set, where = child, "in the nested stack "+aws.ToString(child.StackName)+": "
	}
	why := rejection{words: aws.ToString(set.StatusReason), message: where + s.quote(ctx, set.StatusReason, hidden)}
	faults, err := s.findings(ctx, set, types.HookFailureModeFail)
	switch {
	case throttled(err):
		return why, err
	case err != nil && strings.Contains(why.words, "DescribeEvents"):
		why.message += " The details could not be read: " + awserr.Message(err)
	case len(faults) > 0:
		why.invalid = true
		why.message = where + strings.Join(s.describeFindings(ctx, faults, "", hidden), "; ")
		for _, fault := range faults {
			why.words += " " + aws.ToString(fault.ValidationStatusReason)
		}
	}
	return why, nil
}

func throttled(err error) bool { return awserr.Throttled(err) || errors.Is(err, awserr.ErrPutOff) }

// findings are those of early validation that fail a change set, or those that only warn.
func (s *session) findings(ctx context.Context, set *changeSet, mode types.HookFailureMode) (found []types.OperationEvent, err error) {
	pages := cloudformation.NewDescribeEventsPaginator(s.client, &cloudformation.DescribeEventsInput{ChangeSetName: set.ChangeSetId})
	for n := 0; n < maxEventPages && pages.HasMorePages(); n++ {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, event := range page.OperationEvents {
			warns := event.ValidationFailureMode == types.HookFailureModeWarn
			if event.EventType == types.EventTypeValidationError && warns == (mode == types.HookFailureModeWarn) {
				found = append(found, event)
			}
		}
	}
	return found, nil
}

func (s *session) describeFindings(ctx context.Context, findings []types.OperationEvent, prefix string, hidden *masker) (lines []string) {
	for _, f := range findings[:min(len(findings), maxFindings)] {
		line := prefix + aws.ToString(f.LogicalResourceId)
		if f.ResourceType != nil {
			line += " (" + *f.ResourceType + ")"
		}
		line += " fails " + aws.ToString(f.ValidationName)
		if _, path, found := strings.Cut(aws.ToString(f.ValidationPath), "/Properties/"); found {
			line += " at " + path
		}
		lines = append(lines, strings.TrimSpace(line)+": "+s.Shorten.Quote(ctx, aws.ToString(f.ValidationStatusReason), maxFinding, hidden.values))
	}
	if more := len(findings) - maxFindings; more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more findings of CloudFormation's validation", more))
	}
	return lines
}

// warnings are early validation's for a change set that can be executed. Nothing depends on them, so a failed read is one more.
func (s *session) warnings(ctx context.Context, set *changeSet, prefix string, hidden *masker) []string {
	found, err := s.findings(ctx, set, types.HookFailureModeWarn)
	if err != nil && prefix == "" {
		return []string{"the warnings of CloudFormation's validation could not be read: " + awserr.Message(err)}
	}
	return s.describeFindings(ctx, found, prefix, hidden)
}
