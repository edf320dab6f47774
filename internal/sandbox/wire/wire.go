// Package wire holds what the simulated services share of AWS's protocols: the decoded request,
// errors, and the JSON and Query encodings.
package wire

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"konverge/internal/sandbox/iam"
)

// Service is one simulated AWS API.
type Service interface {
	// Operation names the API operation that a request asks for. It reads no state.
	Operation(*Request) string
	// Serve answers a request, with the world's lock held.
	Serve(*Request) (*Response, error)
	// Fail encodes an error in the service's protocol. It reads no state.
	Fail(*Request, *Error) *Response
}

// Request is an authenticated call.
type Request struct {
	HTTP      *http.Request
	Body      []byte
	ID        string
	Caller    string // a function's folder name, or "client"
	Operation string
	Account   string
	Region    string
	Principal *iam.Principal
	Lineage   Lineage
}

// Lineage counts how often each function has run in the chain of work that led to a request.
type Lineage map[string]int

// Response is an encoded reply.
type Response struct {
	Status int
	Header http.Header
	Body   []byte
}

// Error is a failure as AWS reports it.
type Error struct {
	Status  int
	Code    string
	Message string
	Fields  Object      // further members of the error's shape
	Header  http.Header // further headers of the reply
}

func (e *Error) Error() string { return e.Code + ": " + e.Message }

// CodeDenied is the code of a missing permission. Most JSON services add "Exception" to it.
const CodeDenied = "AccessDenied"

// Errorf returns an error with HTTP status 400.
func Errorf(code, format string, args ...any) *Error {
	return StatusErrorf(http.StatusBadRequest, code, format, args...)
}

// StatusErrorf returns an error with the given HTTP status.
func StatusErrorf(status int, code, format string, args ...any) *Error {
	return &Error{Status: status, Code: code, Message: fmt.Sprintf(format, args...)}
}

// Invalid returns a ValidationException.
func Invalid(format string, args ...any) *Error {
	return Errorf("ValidationException", format, args...)
}

// NotModelled refuses something that AWS may accept. No SDK retries it.
func NotModelled(format string, args ...any) *Error {
	return Errorf("NotModelled", "the sandbox does not model "+format, args...)
}

// AsError returns err as AWS would report it; a failure of the sandbox's own is a 500.
func AsError(err error) *Error {
	if known, ok := errors.AsType[*Error](err); ok {
		return known
	}
	return StatusErrorf(http.StatusInternalServerError, "InternalFailure", "%v", err)
}

// ARN returns the ARN of a resource in the request's account and region.
func (r *Request) ARN(service, resource string) string {
	return "arn:aws:" + service + ":" + r.Region + ":" + r.Account + ":" + resource
}

// Allow returns AccessDenied unless the caller may take the action on the resource.
func (r *Request) Allow(action, resource string) error { return r.AllowWith(action, resource, nil) }

// AllowWith is Allow with the service's own condition keys.
func (r *Request) AllowWith(action, resource string, keys iam.Keys) error {
	return r.Verdict(r.Principal.Decide(iam.Access{Action: action, Resource: resource, Region: r.Region, Keys: keys}), action, resource)
}

// Verdict turns a decision into nil or AccessDenied, in AWS's words.
func (r *Request) Verdict(decision iam.Decision, action, resource string) error {
	why := "because no identity-based policy allows the " + action + " action"
	switch decision {
	case iam.Allowed:
		return nil
	case iam.Denied:
		why = "with an explicit deny"
	}
	return StatusErrorf(http.StatusForbidden, CodeDenied, "User: %s is not authorized to perform: %s on resource: %s %s",
		r.Principal.ARN, action, resource, why)
}

// Epoch is a timestamp as the JSON protocols write it.
func Epoch(t time.Time) float64 { return float64(t.UnixMilli()) / 1000 }

// ISO is a timestamp as the XML protocols write it.
func ISO(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }

// Page returns up to size of the items from where token points, and the token of the rest.
func Page[T any](items []T, token string, size int) (page []T, next string, err error) {
	start := 0
	if token != "" {
		text, _ := base64.StdEncoding.DecodeString(token)
		if start, err = strconv.Atoi(string(text)); err != nil || start < 0 {
			return nil, "", Invalid("Invalid NextToken")
		}
	}
	start = min(start, len(items))
	end := min(start+size, len(items))
	if end < len(items) {
		next = base64.StdEncoding.EncodeToString([]byte(strconv.Itoa(end)))
	}
	return append([]T{}, items[start:end]...), next, nil
}
