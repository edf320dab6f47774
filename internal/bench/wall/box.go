package wall

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"konverge/internal/client"
	"konverge/internal/clock"
	"konverge/internal/resource"
	"konverge/internal/sandbox"
)

// schemasVariable may name an archive of AWS's schemas, which have the descriptions that the built-in ones lack.
const schemasVariable = "KONVERGE_SCHEMAS"

// box is a `konverge sandbox` process, and a client of the deployment in it.
type box struct {
	*lab
	*client.Client
	cli, url string
	config   aws.Config
	stop     func()
}

func (l *lab) startSandbox(ctx context.Context, latency time.Duration) (*box, error) {
	cli, err := builtCLI()
	if err != nil {
		return nil, err
	}
	args := []string{"sandbox", "--listen", "127.0.0.1:0", "--latency", latency.String()}
	if schemas := os.Getenv(schemasVariable); schemas != "" {
		if schemas, err = filepath.Abs(schemas); err != nil {
			return nil, err
		}
		args = append(args, "--schemas", schemas)
	}
	running, cancel := context.WithCancel(ctx)
	cmd := l.command(running, cli, args...)
	var complaints bytes.Buffer
	cmd.Stderr = &complaints
	b := &box{lab: l, cli: cli, stop: func() { cancel(); _ = cmd.Wait() }}
	l.atClose(b.stop)
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	for lines, found := bufio.NewScanner(stdout), false; !found; {
		if !lines.Scan() {
			b.stop()
			return nil, fmt.Errorf("the sandbox did not start: %s", tail(complaints.Bytes()))
		}
		b.url, found = strings.CutPrefix(lines.Text(), "export AWS_ENDPOINT_URL=")
	}
	b.config = aws.Config{Region: sandbox.Region, BaseEndpoint: &b.url, Credentials: credentials.NewStaticCredentialsProvider("bench", "bench", "")}
	b.Client, err = client.Open(ctx, b.config, "konverge", client.Clock{Now: time.Now, Sleep: clock.Sleep})
	return b, err
}

// command is a process whose AWS is the sandbox.
func (b *box) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := b.lab.command(ctx, program, args...)
	cmd.Env = append(cmd.Env, "AWS_ENDPOINT_URL="+b.url)
	return cmd
}

func (b *box) arm(ctx context.Context, faults ...sandbox.Fault) error {
	for _, fault := range faults {
		if _, err := send(ctx, http.MethodPost, b.url+"/_sandbox/faults", resource.Encode(fault)); err != nil {
			return err
		}
	}
	return nil
}

// callsSince is the end of the sandbox's log.
func (b *box) callsSince(ctx context.Context, start time.Time) ([]sandbox.Call, error) {
	body, err := send(ctx, http.MethodGet, b.url+"/_sandbox/calls", nil)
	if err != nil {
		return nil, err
	}
	var calls []sandbox.Call
	err = json.Unmarshal(body, &calls)
	for len(calls) > 0 && calls[0].Time.Before(start) {
		calls = calls[1:]
	}
	return calls, err
}

func send(ctx context.Context, method, url string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s %s: %s: %s", method, url, response.Status, tail(reply))
	}
	return reply, err
}
