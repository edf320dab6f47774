// Package awserr classifies AWS's errors, once, for every caller.
package awserr

import (
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"konverge/internal/facts"
	"konverge/internal/resource"
)

// ErrPutOff is a call that was not made, because its account is throttled and it would wait too long.
var ErrPutOff = errors.New("AWS is throttling this account, so the call waits its turn")

// Code is an error's AWS code, or "" if AWS did not answer.
func Code(err error) string {
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		return api.ErrorCode()
	}
	return ""
}

// Is reports whether an error has one of the codes.
func Is(err error, codes ...string) bool { return err != nil && slices.Contains(codes, Code(err)) }

// Message is an error's text without the SDK's request ids and retry counts,
// which would make the same fault look new each time.
func Message(err error) string {
	api, ok := errors.AsType[smithy.APIError](err)
	if !ok {
		return err.Error()
	}
	text := strings.TrimSuffix(api.ErrorCode()+": "+api.ErrorMessage(), ": ")
	call, ok := errors.AsType[*smithy.OperationError](err)
	if !ok {
		return text
	}
	// What our own code wrapped around the call says what it was for.
	purpose, _, _ := strings.Cut(err.Error(), "operation error ")
	if purpose == "" {
		purpose = call.Operation() + ": "
	}
	return purpose + text
}

// retries classes Cloud Control's handler error codes. Its exceptions and
// CloudFormation's have the same names, with "Exception" added.
var retries = map[string]resource.Retry{
	"Throttling":           resource.RetrySoon,
	"NetworkFailure":       resource.RetrySoon,
	"ServiceInternalError": resource.RetrySoon,
	"ResourceConflict":     resource.RetrySoon,
	"NotStabilized":        resource.RetrySoon,
	"ServiceTimeout":       resource.RetrySoon,
	"ConcurrentOperation":  resource.RetrySoon,
	"OperationInProgress":  resource.RetrySoon,
	"StaleRequest":         resource.RetrySoon,
	"ExpiredToken":         resource.RetrySoon,
	// S3's answer to two conditional writes at once.
	"ConditionalRequestConflict": resource.RetrySoon,

	"AccessDenied":                 resource.RetrySlowly,
	"InvalidCredentials":           resource.RetrySlowly,
	"UnauthorizedTaggingOperation": resource.RetrySlowly,
	"ServiceLimitExceeded":         resource.RetrySlowly,
	"GeneralService":               resource.RetrySlowly,
	"InternalFailure":              resource.RetrySlowly,
	"AlreadyExists":                resource.RetrySlowly,
	"NotFound":                     resource.RetrySlowly,
	// The SDK takes this for throttling. In CloudFormation it is a quota.
	"LimitExceeded": resource.RetrySlowly,

	"InvalidRequest":           resource.RetryNever,
	"Validation":               resource.RetryNever,
	"ValidationError":          resource.RetryNever,
	"NotUpdatable":             resource.RetryNever,
	"UnsupportedAction":        resource.RetryNever,
	"InsufficientCapabilities": resource.RetryNever,
}

var reasons = map[string]resource.Reason{
	"AlreadyExists":     resource.AlreadyExists,
	"NameAlreadyExists": resource.AlreadyExists,
	"NotUpdatable":      resource.UpdateNotSupported,
}

// ForCode is the failure that a handler error code or an exception stands for.
// A code not known here is retried slowly.
func ForCode(code, message string) *resource.Failure {
	name := strings.TrimSuffix(code, "Exception")
	failure := &resource.Failure{Reason: resource.Error, Message: message, Retry: resource.RetrySlowly}
	if class, ok := retries[name]; ok {
		failure.Retry = class
	} else if _, ok := retry.DefaultThrottleErrorCodes[code]; ok {
		failure.Retry = resource.RetrySoon
	}
	// CloudFormation does not document its code for throttling, and some services use that of a quota.
	if failure.Retry == resource.RetrySlowly && strings.HasSuffix(message, "Rate exceeded") {
		failure.Retry = resource.RetrySoon
	}
	if reason, ok := reasons[name]; ok {
		failure.Reason = reason
	}
	if failure.Retry == resource.RetrySoon {
		failure.Reason = resource.Retrying
	}
	failure.Invalid = name == "InvalidRequest"
	failure.MayPass = failure.Reason == resource.Error && facts.MayPass(message)
	return failure
}

// Classify is the failure that a call's error stands for. Only a 4xx reply
// proves that the call had no effect.
func Classify(err error) *resource.Failure {
	if errors.Is(err, ErrPutOff) {
		return &resource.Failure{Reason: resource.Retrying, Message: ErrPutOff.Error(), Retry: resource.RetrySoon}
	}
	if !Refused(err) {
		return &resource.Failure{Reason: resource.Retrying, Message: Message(err), Retry: resource.RetrySoon, Ambiguous: true}
	}
	return ForCode(Code(err), Message(err))
}

// Refused reports whether AWS answered a call and turned it down.
func Refused(err error) bool {
	reply, ok := errors.AsType[*smithyhttp.ResponseError](err)
	if !ok || reply.Response == nil || reply.Response.Response == nil {
		return false
	}
	status := reply.HTTPStatusCode()
	return status >= http.StatusBadRequest && status < http.StatusInternalServerError && status != http.StatusRequestTimeout
}

// Throttled reports whether AWS refused a call for coming too soon.
func Throttled(err error) bool {
	if !Refused(err) {
		return false
	}
	code, message := Code(err), Message(err)
	_, listed := retry.DefaultThrottleErrorCodes[code]
	return (listed || strings.HasSuffix(message, "Rate exceeded")) && ForCode(code, message).Retry == resource.RetrySoon
}
