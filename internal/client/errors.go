package client

import (
	"errors"
	"fmt"
	"net/url"
	"strings"

	"konverge/internal/awserr"
)

// Denied reports whether IAM refused a call.
func Denied(err error) bool {
	return awserr.Is(err, "AccessDenied", "AccessDeniedException", "Forbidden")
}

// Explain puts an error in one line, without the SDK's retry counts and request ids.
func Explain(err error) string {
	if unsent, ok := errors.AsType[*url.Error](err); ok {
		host := unsent.URL
		if address, err := url.Parse(unsent.URL); err == nil {
			host = address.Host
		}
		return fmt.Sprintf("cannot reach %s (%v); check the region, the network and AWS_ENDPOINT_URL", host, unsent.Err)
	}
	if awserr.Code(err) == "" {
		return err.Error()
	}
	text := strings.Join(strings.Fields(awserr.Message(err)), " ")
	switch {
	case Denied(err):
		return "access denied: " + text
	case awserr.Is(err, "ExpiredToken", "ExpiredTokenException"):
		return "the AWS credentials have expired; sign in again"
	case awserr.Is(err, "InvalidClientTokenId", "UnrecognizedClientException", "InvalidAccessKeyId", "SignatureDoesNotMatch"):
		return "AWS does not accept these credentials in this region: " + text
	}
	return text
}
