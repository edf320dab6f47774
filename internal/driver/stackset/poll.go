package stackset

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"konverge/internal/awserr"
	"konverge/internal/driver"
	"konverge/internal/facts"
	"konverge/internal/resource"
)

const (
	// Listing a large set takes many calls. During a long rollout its status is therefore refreshed
	// only in the last refreshFor of every refreshEvery, which holds one poll or two.
	refreshEvery = 2 * time.Minute
	refreshFor   = 30 * time.Second

	maxOperationReason = 1000
)

func refreshDue(elapsed time.Duration) bool { return elapsed%refreshEvery >= refreshEvery-refreshFor }

func (s *session) describeOperation(ctx context.Context, set, id string) (*types.StackSetOperation, error) {
	out, err := s.client.DescribeStackSetOperation(ctx, &cloudformation.DescribeStackSetOperationInput{StackSetName: &set, OperationId: &id, CallAs: s.callAs})
	if err != nil {
		return nil, err
	}
	if out.StackSetOperation == nil {
		return nil, errors.New("the reply to DescribeStackSetOperation holds no operation")
	}
	return out.StackSetOperation, nil
}

// operationOf is how a call stands. CreateStackSet starts no operation, and has succeeded once it is answered.
func (s *session) operationOf(ctx context.Context, op *resource.Operation) (*types.StackSetOperation, error) {
	if op.Call.Action == actionCreateSet {
		return &types.StackSetOperation{Status: types.StackSetOperationStatusSucceeded}, nil
	}
	return s.describeOperation(ctx, op.Object.Identifier, op.Call.Handle)
}

// Poll implements driver.Session.
func (s *session) Poll(ctx context.Context, op *resource.Operation) (driver.Progress, error) {
	c, err := chainOf(op)
	if err != nil {
		return driver.Progress{}, err
	}
	s.callAs = c.CallAs
	gone := driver.Progress{Failure: retrySoon("the set or its operation is no longer in AWS")}
	operation, err := s.operationOf(ctx, op)
	if awserr.Is(err, setNotFound, "OperationNotFoundException") {
		return gone, nil
	}
	if err != nil {
		return driver.Progress{}, err
	}
	running := !ended(operation.Status)
	if running && !refreshDue(s.now().Sub(op.Call.SavedAt)) {
		return driver.Progress{Status: "IN_PROGRESS"}, nil
	}
	live, err := s.read(ctx, op.Object.Identifier)
	if err != nil {
		return driver.Progress{}, err
	}
	if live == nil {
		return gone, nil
	}
	noEcho := s.noEcho(live, parse(op.Applying.Model))
	s.maskReasons(ctx, live, noEcho)
	if running {
		return driver.Progress{Status: "IN_PROGRESS", Fields: statusOf(live)}, nil
	}
	reason := s.Shorten.Quote(ctx, aws.ToString(operation.StatusReason), maxOperationReason, noEcho)
	return s.afterCall(op, c, live, operation.Status, reason), nil
}

// afterCall takes in the end of a chain's first call, and says what follows.
func (s *session) afterCall(op *resource.Operation, c chain, live *liveSet, status types.StackSetOperationStatus, reason string) driver.Progress {
	done, rest := c.Calls[0], c.Calls[1:]
	wanted, _ := targetsOf(parse(op.Applying.Model))
	m := parseMemo(s.Memo)
	if done.Action == actionCreateSet || done.Action == actionUpdateSet {
		m.recordSettings(op.Applying, live.StackSet)
	} else {
		m.recordInstanceCall(done, op.Call.Handle, live, wanted)
	}
	deletesSet := op.Verb == resource.VerbDelete
	result := callResult{
		operationID: op.Call.Handle, status: status, reason: reason, live: live,
		notRemoved:   done.notRemoved(live),
		deploysEnded: len(rest) == 0 || rest[0].Action == actionRemoveInstances,
	}
	var followUp []call
	if !done.Suspended && !c.RetainStacks {
		followUp = removeSuspended(result.notRemoved)
		result.notRemoved = slices.DeleteFunc(result.notRemoved, instance.suspended)
	}
	if !deletesSet {
		result.notCurrent = wanted.notCurrent(live, m)
		result.missing = wanted.missingAccounts(live)
	}
	if result.deploysEnded {
		rest = narrowRemovals(rest, live, wanted, m)
	}
	rest = slices.Concat(followUp, rest)
	progress := driver.Progress{Status: "IN_PROGRESS", Fields: statusOf(live), Memo: m.String()}
	problem := result.problem()
	declarationChanged := s.Generation != op.Applying.Generation || s.Undeclared
	switch {
	case problem != "":
		// Trying again unasked would roll a bad change into the same accounts for ever.
		progress.Failure = &resource.Failure{Reason: resource.Error, Message: problem, Retry: resource.RetryNever, MayPass: result.mayPass()}
		s.keepFinalRead(live)
	case len(rest) == 0:
		progress.Done = true
		s.keepFinalRead(live)
	case declarationChanged && !deletesSet:
		// Hours may have passed, and what was to be removed may be wanted again.
		progress.Failure = retrySoon("its declaration changed during the rollout, so the rest is worked out again")
	default:
		c.Calls = rest
		progress.Next = new(c.request())
	}
	return progress
}

// removeSuspended are the calls for the instances that a removal has just skipped. Nothing can
// delete a stack in a suspended account, so its instance goes only if the stack is retained.
func removeSuspended(notRemoved []instance) []call {
	w := &work{}
	for _, one := range where(notRemoved, instance.suspended) {
		w.remove(one)
	}
	calls := w.calls()
	for i := range calls {
		calls[i].Suspended = true
	}
	return calls
}

// notRemoved are the instances that a call named for removal, and that are still there.
func (c call) notRemoved(live *liveSet) []instance {
	if c.Action != actionRemoveInstances || c.WholeUnits {
		return nil
	}
	return where(live.instances, func(one instance) bool {
		// Accounts in more units than one call takes are shared among several calls, by unit.
		inUnits := one.unit == "" || slices.Contains(c.Units, one.unit)
		return inUnits && c.reached(one, "")
	})
}

// callResult is what a read showed once a call had ended.
type callResult struct {
	operationID string
	status      types.StackSetOperationStatus
	reason      string
	live        *liveSet

	notCurrent []instance
	notRemoved []instance
	missing    []site
	// deploysEnded is set if the chain is at its end, or is about to remove instances.
	deploysEnded bool
}

// problem is why the chain stops, or "". An operation succeeds despite failures within its
// tolerance. The chain then goes on adding and updating, but it neither removes anything nor ends well.
func (r callResult) problem() string {
	succeeded := r.status == types.StackSetOperationStatusSucceeded
	// An instance that automatic deployment has only begun is no failure of ours. The next read waits for it.
	failed := where(r.notCurrent, func(one instance) bool { return !one.inProgress() })
	tolerated := succeeded && !r.deploysEnded
	switch {
	case len(r.notRemoved) > 0:
		message := fmt.Sprintf("%s could not be removed: %s", countInstances(len(r.notRemoved)), listInstances(r.notRemoved))
		if slices.ContainsFunc(r.notRemoved, instance.inoperable) {
			message += "; " + inoperableAdvice
		}
		return message
	case tolerated:
		return ""
	case len(failed) > 0:
		return explainNotCurrent(r.live, failed)
	case !succeeded:
		return fmt.Sprintf("the operation %s ended %s %s", r.operationID, r.status, r.reason)
	case len(r.missing) > 0:
		return fmt.Sprintf("CloudFormation made no instance for %s: an account must be in one of the group's units, and cannot be the management account", listSites(r.missing))
	}
	return ""
}

// mayPass reports whether instances failed, and all for what may only be not visible yet, such as a new execution role.
func (r callResult) mayPass() bool {
	failed := where(r.notCurrent, func(one instance) bool { return one.health() == healthFailed })
	lasting := slices.ContainsFunc(failed, func(one instance) bool { return !facts.MayPass(one.reason) })
	return len(failed) > 0 && !lasting && len(r.notRemoved) == 0
}
