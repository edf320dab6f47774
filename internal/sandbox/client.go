package sandbox

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"

	"konverge/internal/sandbox/lambda"
)

// inProcessEndpoint can never resolve, so a client that lost our transport reaches nothing.
const inProcessEndpoint = "https://sandbox.invalid"

// config returns the SDK configuration of an execution environment, or of a client if env is nil.
func (s *Sandbox) config(env *lambda.Environment, accessKey string) aws.Config {
	return aws.Config{
		Region:       Region,
		BaseEndpoint: aws.String(inProcessEndpoint),
		HTTPClient:   transport{s, env},
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			return aws.Credentials{AccessKeyID: accessKey, SecretAccessKey: "sandbox", Source: "sandbox"}, nil
		}),
		Retryer: func() aws.Retryer {
			return retry.NewStandard(func(o *retry.StandardOptions) {
				o.RateLimiter = ratelimit.None
				o.Backoff = retry.BackoffDelayerFunc(func(int, error) (time.Duration, error) { return 0, nil })
			})
		},
		DisableClockSkewCorrection: true,
		// What LoadDefaultConfig chooses.
		RequestChecksumCalculation: aws.RequestChecksumCalculationWhenSupported,
		ResponseChecksumValidation: aws.ResponseChecksumValidationWhenSupported,
	}
}

// transport hands the SDK's requests straight to the sandbox.
type transport struct {
	sandbox *Sandbox
	env     *lambda.Environment
}

func (t transport) Do(request *http.Request) (*http.Response, error) {
	var body []byte
	if request.Body != nil {
		defer request.Body.Close()
		var err error
		if body, err = io.ReadAll(request.Body); err != nil {
			return nil, err
		}
	}
	if err := request.Context().Err(); err != nil {
		return nil, err
	}
	reply, err := t.sandbox.exchange(request, body, t.env)
	if err != nil {
		return nil, err
	}
	if reply.Header.Get("Content-Length") == "" {
		reply.Header.Set("Content-Length", strconv.Itoa(len(reply.Body)))
	}
	return &http.Response{
		StatusCode: reply.Status, Status: http.StatusText(reply.Status), Header: reply.Header, Request: request,
		Body: io.NopCloser(bytes.NewReader(reply.Body)), ContentLength: int64(len(reply.Body)),
	}, nil
}

// lockedWriter lets concurrent functions share a log, which may be nil.
type lockedWriter struct {
	mu sync.Mutex
	to io.Writer
}

func (w *lockedWriter) Write(p []byte) (int, error) {
	if w.to == nil {
		return len(p), nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.to.Write(p)
}
