package stack

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"konverge/internal/awserr"
	"konverge/internal/driver"
	"konverge/internal/driver/template"
	"konverge/internal/facts"
	"konverge/internal/resource"
)

// shellLead is how much older than its first change set an empty stack can be.
const shellLead = 10 * time.Second

var noChangeWordings = []string{"didn't contain changes", "No updates are to be performed"}

// changeSet is the first page of one.
type changeSet struct {
	*cloudformation.DescribeChangeSetOutput
}

func (c *changeSet) empty() bool {
	return c.Status == types.ChangeSetStatusFailed &&
		slices.ContainsFunc(noChangeWordings, func(wording string) bool { return strings.Contains(aws.ToString(c.StatusReason), wording) })
}

func (c *changeSet) preparing() bool {
	return c.Status == types.ChangeSetStatusCreatePending || c.Status == types.ChangeSetStatusCreateInProgress
}

func noChangeSet(err error) bool {
	return awserr.Is(err, "ChangeSetNotFound") || invalid(err, "does not exist")
}

// changeSet reads one by id, or by name in a stack. It is nil if there is none.
func (s *session) changeSet(ctx context.Context, name string, stack *string) (*changeSet, error) {
	out, err := s.client.DescribeChangeSet(ctx, &cloudformation.DescribeChangeSetInput{ChangeSetName: &name, StackName: stack, IncludePropertyValues: aws.Bool(true)})
	if noChangeSet(err) || err == nil && out.Status == types.ChangeSetStatusDeleteComplete {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return &changeSet{out}, nil
}

func (s *session) deleteChangeSet(ctx context.Context, id string, options ...func(*cloudformation.Options)) error {
	_, err := s.client.DeleteChangeSet(ctx, &cloudformation.DeleteChangeSetInput{ChangeSetName: &id}, options...)
	if noChangeSet(err) {
		return nil
	}
	return err
}

// changeSetInput is the request for a model. Its errors are those of a call not sent.
// It names the stack, as a create must; pollChangeSet checks the id before anything runs.
func (s *session) changeSetInput(ctx context.Context, model resource.Fields, c call, name string) (*cloudformation.CreateChangeSetInput, error) {
	wanted, err := s.reveal(ctx, model)
	if blocked, ok := resource.AsBlocked(err); ok {
		return nil, &driver.Refusal{Failure: &resource.Failure{Reason: blocked.Reason, Message: blocked.Message, Retry: resource.RetryNever}}
	}
	if err != nil {
		return nil, driver.NotSent(err)
	}
	if err := refuseMangledTags(c); err != nil {
		return nil, err
	}
	keepTemplate, err := s.repeatsTemplate(ctx, model, c)
	if err != nil {
		return nil, err
	}
	var source template.Input
	if !keepTemplate {
		if source, err = s.templates.Deliver(ctx, model, c.Template, name); err != nil {
			return nil, err
		}
	}
	in := &cloudformation.CreateChangeSetInput{
		StackName: &wanted.StackName, ChangeSetName: &name, ChangeSetType: types.ChangeSetTypeUpdate, Description: new("konverge: " + s.Key.String()),
		TemplateBody: source.Body, TemplateURL: source.URL, Capabilities: wanted.Capabilities, RoleARN: wanted.RoleARN,
		NotificationARNs: wanted.NotificationARNs, RollbackConfiguration: wanted.RollbackConfiguration,
		IncludeNestedStacks: aws.Bool(!c.Flat), ImportExistingResources: wanted.ImportExistingResources,
		Tags: []types.Tag{}, // CloudFormation keeps what is omitted, and removes what is sent empty.
	}
	if keepTemplate {
		in.UsePreviousTemplate = aws.Bool(true)
	}
	if c.Create {
		in.ChangeSetType = types.ChangeSetTypeCreate
	}
	if c.RevertDrift {
		in.DeploymentMode, in.ImportExistingResources = types.DeploymentModeRevertDrift, nil
	}
	if in.NotificationARNs == nil && s.sentBefore("NotificationARNs") {
		in.NotificationARNs = []string{}
	}
	if in.RollbackConfiguration != nil || s.sentBefore("RollbackConfiguration") {
		whole := types.RollbackConfiguration{MonitoringTimeInMinutes: aws.Int32(0), RollbackTriggers: []types.RollbackTrigger{}}
		if given := in.RollbackConfiguration; given != nil {
			*whole.MonitoringTimeInMinutes, whole.RollbackTriggers = aws.ToInt32(given.MonitoringTimeInMinutes), append(whole.RollbackTriggers, given.RollbackTriggers...)
		}
		in.RollbackConfiguration = &whole
	}
	tags := map[string]string{}
	maps.Copy(tags, wanted.Tags)
	maps.Copy(tags, c.KeepTags)
	for _, key := range sortedKeys(tags) {
		in.Tags = append(in.Tags, types.Tag{Key: &key, Value: new(tags[key])})
	}
	if c.OmitTags {
		in.Tags = nil
	}
	for _, key := range c.KeepParameters {
		in.Parameters = append(in.Parameters, types.Parameter{ParameterKey: &key, UsePreviousValue: aws.Bool(true)})
	}
	for _, key := range sortedKeys(wanted.Parameters) {
		if !slices.Contains(c.KeepParameters, key) {
			in.Parameters = append(in.Parameters, types.Parameter{ParameterKey: &key, ParameterValue: new(wanted.Parameters[key])})
		}
	}
	return in, nil
}

// propose creates the change set that is named by the call's token, or finds it again.
func (s *session) propose(ctx context.Context, op *resource.Operation, c call) (driver.Progress, error) {
	name, stack := op.Call.Token, c.StackID
	if c.Create {
		stack, _ = op.Applying.Model["StackName"].(string)
	}
	if op.Call.Doubt {
		if set, err := s.changeSet(ctx, name, &stack); err != nil {
			return driver.Progress{}, driver.NotSent(err)
		} else if set != nil {
			return s.proposed(ctx, c, aws.ToString(set.ChangeSetId), aws.ToString(set.StackId))
		}
	}
	in, err := s.changeSetInput(ctx, op.Applying.Model, c, name)
	if err != nil {
		return driver.Progress{}, err
	}
	in.ClientToken = &name
	out, err := s.client.CreateChangeSet(ctx, in, once)
	switch exists := invalid(err, "already exists"); {
	case err == nil:
		return s.proposed(ctx, c, aws.ToString(out.Id), aws.ToString(out.StackId))
	case exists || awserr.Is(err, "AlreadyExistsException", "TokenAlreadyExistsException"):
		set, findErr := s.changeSet(ctx, name, &stack)
		switch {
		case findErr != nil:
			return driver.Progress{}, unsure(findErr)
		case set != nil:
			return s.proposed(ctx, c, aws.ToString(set.ChangeSetId), aws.ToString(set.StackId))
		case exists && c.StackID == "":
			return taken(stack, nil), nil
		}
		return retrySoon(awserr.Message(err), nil), nil
	case invalid(err, noChangeWordings...):
		return s.review(ctx, op, c, nil)
	case overtaken(err):
		return retrySoon(awserr.Message(err), nil), nil
	case invalid(err, nestingFaults...):
		flatten, readErr := s.mayFlatten(ctx, c, op.Applying.Model)
		if flatten || readErr != nil {
			why := s.quote(ctx, new(awserr.Message(err)), s.masker(op.Applying.Model))
			return driver.Progress{Next: new(c.flattened(why).request(actionPropose))}, readErr
		}
	case invalid(err, "S3 error", "cannot be assumed"):
		failure := awserr.Classify(err)
		failure.Retry = resource.RetrySlowly // A policy outside the manifest may be fixed.
		return driver.Progress{}, &driver.Refusal{Failure: failure}
	}
	return driver.Progress{}, err
}

// unsure is the error of a read that follows a call which took effect.
func unsure(err error) error {
	failure := awserr.Classify(err)
	failure.Ambiguous = true
	return &driver.Refusal{Failure: failure}
}

func taken(name string, cleanUp *resource.Request) driver.Progress {
	return driver.Progress{Next: cleanUp, Failure: &resource.Failure{
		Reason: resource.AlreadyExists, Retry: resource.RetrySlowly, Message: fmt.Sprintf("somebody else has just made the stack %s", name),
	}}
}

// proposed settles whose stack a change set is in. CloudFormation puts one of type
// CREATE into any empty stack of the name, whoever made that.
func (s *session) proposed(ctx context.Context, c call, id, stackID string) (driver.Progress, error) {
	progress := driver.Progress{Handle: id, Status: "IN_PROGRESS", Identifier: stackID, Owned: true}
	if !c.Create || stackID == c.StackID {
		return progress, nil
	}
	live, err := s.describe(ctx, stackID)
	if err != nil {
		return driver.Progress{}, unsure(err)
	}
	if live == nil {
		return retrySoon("the new stack was deleted at once", nil), nil
	}
	ours, err := s.changeSet(ctx, id, nil)
	if err != nil {
		return driver.Progress{}, unsure(err)
	}
	if ours == nil {
		return retrySoon("the change set was deleted at once", nil), nil
	}
	made := aws.ToTime(ours.CreationTime)
	second, err := preceded(ctx, s.client, stackID, id, made)
	if err != nil {
		return driver.Progress{}, unsure(err)
	}
	if second || made.Sub(aws.ToTime(live.CreationTime)) > shellLead {
		progress.Identifier, progress.Owned = "", false // The poll deletes it, once it can be deleted.
	}
	return progress, nil
}

// preceded reports whether a stack has another change set that is no younger than one.
func preceded(ctx context.Context, client cloudformation.ListChangeSetsAPIClient, stackID, id string, made time.Time) (bool, error) {
	for pages := cloudformation.NewListChangeSetsPaginator(client, &cloudformation.ListChangeSetsInput{StackName: &stackID}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return false, err
		}
		if slices.ContainsFunc(page.Summaries, func(other types.ChangeSetSummary) bool {
			return aws.ToString(other.StackId) == stackID && aws.ToString(other.ChangeSetId) != id && !aws.ToTime(other.CreationTime).After(made)
		}) {
			return true, nil
		}
	}
	return false, nil
}

// pollChangeSet waits for a change set, and is asked again while it awaits approval.
func (s *session) pollChangeSet(ctx context.Context, op *resource.Operation, c call) (driver.Progress, error) {
	id := op.Call.Handle
	set, err := s.changeSet(ctx, id, nil)
	switch {
	case err != nil:
		return driver.Progress{}, err
	case set == nil:
		return retrySoon("the change set was deleted outside konverge", nil), nil
	case set.preparing():
		return driver.Progress{Message: "CloudFormation is working out the changes"}, nil
	case aws.ToString(set.StackId) != op.Object.Identifier:
		return taken(aws.ToString(set.StackName), discard(id)), nil
	case set.empty() || set.Status == types.ChangeSetStatusCreateComplete && set.ExecutionStatus == types.ExecutionStatusAvailable:
		return s.review(ctx, op, c, set)
	case set.Status == types.ChangeSetStatusFailed:
		return s.rejected(ctx, op, c, set)
	case strings.HasPrefix(string(set.ExecutionStatus), "EXECUTE_"):
		return retrySoon("the change set was executed outside konverge", nil), nil
	}
	return retrySoon("the stack has changed since the change set was made", discard(id)), nil
}

// rejected deletes a change set that failed, and either ends the operation or proposes it without nested ones.
func (s *session) rejected(ctx context.Context, op *resource.Operation, c call, set *changeSet) (driver.Progress, error) {
	why, err := s.rejection(ctx, set, op.Applying.Model)
	if err != nil {
		return driver.Progress{}, err
	}
	flatten, err := s.flattens(ctx, c, op.Applying.Model, why)
	if err != nil {
		return driver.Progress{}, err
	}
	if flatten {
		c.StackID = op.Object.Identifier // A create has made its empty stack by now.
		c.ChangeSetID = op.Call.Handle
		return driver.Progress{Next: new(c.flattened(why.message).request(actionFlatten))}, nil
	}
	failure := &resource.Failure{Reason: resource.Error, Message: "the change set failed: " + why.message, Retry: resource.RetryNever, MayPass: facts.MayPass(why.words)}
	return driver.Progress{Failure: failure, Next: discard(op.Call.Handle)}, nil
}

// review puts a change set up for approval. set is nil if CloudFormation refused to make an empty one.
func (s *session) review(ctx context.Context, op *resource.Operation, c call, set *changeSet) (driver.Progress, error) {
	next := call{StackID: op.Object.Identifier, RevertDrift: c.RevertDrift, Refresh: c.Refresh}
	var undo *resource.Request
	if set != nil {
		next.ChangeSetID, next.NoEcho = aws.ToString(set.ChangeSetId), sortedKeys(newMasker(set.Parameters).parameters)
		undo = discard(next.ChangeSetID)
	}
	var live *types.Stack
	if !c.Create {
		var err error
		if live, err = s.describe(ctx, next.StackID); err != nil {
			return driver.Progress{}, err
		}
		// An empty change set is never marked obsolete.
		if live == nil || busy(live.StackStatus) || set != nil && lastUpdate(live).After(aws.ToTime(set.CreationTime)) {
			return retrySoon("the stack has changed since the change set was made", undo), nil
		}
		next.DisableRollback, next.Memo = halted(live), memo(lastUpdate(live))
	}
	plan, todo, err := s.plan(ctx, live, set, op.Applying.Model, c)
	if mangled, refused := errors.AsType[*mangledError](err); refused {
		return driver.Progress{Failure: &resource.Failure{Reason: resource.Error, Message: mangled.Error(), Retry: resource.RetryNever}, Next: undo}, nil
	}
	if err != nil {
		return driver.Progress{}, err
	}
	if c.Create {
		// The engine deletes a replaced stack on the strength of this approval.
		for _, old := range s.Retired {
			plan.Action, plan.Destructive, plan.Notes = resource.ActionReplace, true, append(plan.Notes, "it replaces "+old.Identifier+", with all that is in it")
		}
	}
	next.Then, next.Unchanged = todo, plan.Action == resource.ActionNone
	progress := driver.Progress{Next: new(next.request(actionExecute))}
	if set == nil {
		progress = next.next()
	} else if set.empty() {
		progress.Next = new(next.request(actionDiscard))
	}
	if !next.Unchanged {
		progress.Plan, progress.Next.Undo = &plan, undo
	}
	return progress, nil
}
