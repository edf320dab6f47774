package stackset

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"konverge/internal/resource"
)

func TestTheWaitForOthersReadsABoundedNumberOfPages(t *testing.T) {
	for _, c := range []struct {
		runningOn, reads int
		waits            bool
	}{{1, 1, true}, {3, 3, true}, {maxOperationPages + 1, maxOperationPages, false}} {
		var reads atomic.Int32
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			reads.Add(1)
			page, _ := strconv.Atoi(r.FormValue("NextToken"))
			status := "SUCCEEDED"
			if page++; page == c.runningOn {
				status = "RUNNING"
			}
			_, _ = fmt.Fprintf(w, `<ListStackSetOperationsResponse><ListStackSetOperationsResult><NextToken>%d</NextToken>
<Summaries><member><Status>%s</Status></member></Summaries></ListStackSetOperationsResult></ListStackSetOperationsResponse>`, page, status)
		}))
		t.Cleanup(server.Close)
		s := &session{client: cloudformation.New(cloudformation.Options{Region: "us-east-1", BaseEndpoint: &server.URL, Credentials: aws.AnonymousCredentials{}})}
		blocked, err := s.waitForOthers(t.Context(), &liveSet{StackSet: &types.StackSet{StackSetId: new("base")}}, resource.Updating)
		if err != nil || (blocked != nil) != c.waits || int(reads.Load()) != c.reads {
			t.Errorf("with an operation on page %d: %d reads, %v, %v", c.runningOn, reads.Load(), blocked, err)
		}
	}
}
