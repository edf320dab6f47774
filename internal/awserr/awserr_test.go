package awserr

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/cloudcontrol/types"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"konverge/internal/resource"
)

func TestEveryHandlerErrorCodeIsClassified(t *testing.T) {
	soon := map[string]bool{"Throttling": true, "NetworkFailure": true, "ServiceInternalError": true, "ResourceConflict": true, "NotStabilized": true, "ServiceTimeout": true}
	for _, code := range types.HandlerErrorCode("").Values() {
		if _, ok := retries[strings.TrimSuffix(string(code), "Exception")]; !ok {
			t.Errorf("%s has no class", code)
		}
		if failure := ForCode(string(code), ""); (failure.Retry == resource.RetrySoon) != soon[string(code)] || (failure.Reason == resource.Retrying) != soon[string(code)] {
			t.Errorf("%s gives %+v", code, failure)
		}
	}
}

func reply(status int, code string) error {
	return &smithy.OperationError{ServiceID: "CloudControl", OperationName: "CreateResource", Err: &smithyhttp.ResponseError{
		Response: &smithyhttp.Response{Response: &http.Response{StatusCode: status}}, Err: &smithy.GenericAPIError{Code: code, Message: "no"},
	}}
}

func TestOnlyARefusalProvesThatACallHadNoEffect(t *testing.T) {
	for _, c := range []struct {
		err       error
		retry     resource.Retry
		ambiguous bool
		message   string
	}{
		{reply(400, "ThrottlingException"), resource.RetrySoon, false, "CreateResource: ThrottlingException: no"},
		{reply(400, "RequestLimitExceeded"), resource.RetrySoon, false, "CreateResource: RequestLimitExceeded: no"},
		{reply(400, "LimitExceededException"), resource.RetrySlowly, false, "CreateResource: LimitExceededException: no"},
		{reply(409, "ConditionalRequestConflict"), resource.RetrySoon, false, "CreateResource: ConditionalRequestConflict: no"},
		{reply(400, "ValidationException"), resource.RetryNever, false, "CreateResource: ValidationException: no"},
		{fmt.Errorf("assume r: %w", reply(403, "AccessDenied")), resource.RetrySlowly, false, "assume r: AccessDenied: no"},
		{reply(500, "ValidationException"), resource.RetrySoon, true, "CreateResource: ValidationException: no"},
		{reply(408, "RequestTimeout"), resource.RetrySoon, true, "CreateResource: RequestTimeout: no"},
		{errors.New("connection reset"), resource.RetrySoon, true, "connection reset"},
	} {
		if got := Classify(c.err); got.Retry != c.retry || got.Ambiguous != c.ambiguous || got.Message != c.message {
			t.Errorf("%v gives %+v", c.err, got)
		}
	}
}
