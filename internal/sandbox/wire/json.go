package wire

import (
	"bytes"
	"encoding/json"
	"hash/crc32"
	"maps"
	"net/http"
	"strconv"
	"strings"
)

// Object is a JSON object whose shape an AWS API model gives.
type Object map[string]any

// With sets a member unless its value is empty, as AWS leaves empty members out.
func (o Object) With(name, value string) Object {
	if value != "" {
		o[name] = value
	}
	return o
}

// Handler serves one operation and returns the value to encode.
type Handler func(*Request) (any, error)

// JSON serves the awsJson1_0 and awsJson1_1 protocols. A service embeds it.
type JSON struct {
	Version    string // "1.0" or "1.1"
	Operations map[string]Handler
	// QueryCodes gives the codes that a service which once spoke Query also reports.
	QueryCodes map[string]string
}

// JSONOp adapts a typed operation. A member that In lacks is refused, not ignored.
func JSONOp[In, Out any](op func(*Request, *In) (Out, error)) Handler {
	return func(r *Request) (any, error) {
		var in In
		decoder := json.NewDecoder(bytes.NewReader(r.Body))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&in); err != nil && len(r.Body) > 0 {
			if field, unknown := strings.CutPrefix(err.Error(), "json: unknown field "); unknown {
				return nil, NotModelled("%s in %s", field, r.Operation)
			}
			return nil, Errorf("SerializationException", "%v", err)
		}
		return op(r, &in)
	}
}

// Operation implements Service.
func (j *JSON) Operation(r *Request) string {
	target := r.HTTP.Header.Get("X-Amz-Target")
	return target[strings.LastIndex(target, ".")+1:]
}

// Serve implements Service.
func (j *JSON) Serve(r *Request) (*Response, error) {
	handler, ok := j.Operations[r.Operation]
	if !ok {
		return nil, NotModelled("the operation %q", r.Operation)
	}
	out, err := handler(r)
	if err != nil {
		return nil, err
	}
	return j.reply(r, http.StatusOK, out), nil
}

// Fail implements Service.
func (j *JSON) Fail(r *Request, e *Error) *Response {
	code, status := e.Code, e.Status
	if code == CodeDenied && j.QueryCodes == nil {
		code, status = CodeDenied+"Exception", http.StatusBadRequest
	}
	// Error shapes spell the member either way.
	body := Object{"__type": code, "message": e.Message, "Message": e.Message}
	maps.Copy(body, e.Fields)
	reply := j.reply(r, status, body)
	if legacy, ok := j.QueryCodes[code]; ok {
		reply.Header.Set("X-Amzn-Query-Error", legacy+";Sender")
	}
	return reply
}

func (j *JSON) reply(r *Request, status int, value any) *Response {
	body := Marshal(value)
	return &Response{Status: status, Body: body, Header: http.Header{
		"Content-Type":     {"application/x-amz-json-" + j.Version},
		"X-Amzn-Requestid": {r.ID},
		"X-Amz-Crc32":      {strconv.FormatUint(uint64(crc32.ChecksumIEEE(body)), 10)},
	}}
}

// Marshal encodes a value that is known to be encodable, without escaping HTML.
func Marshal(value any) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(err)
	}
	return bytes.TrimSuffix(out.Bytes(), []byte("\n"))
}

// Unmarshal decodes one JSON value and keeps its numbers as they were written.
func Unmarshal(data []byte, into any) error {
	if !json.Valid(data) {
		return json.Unmarshal(data, new(json.RawMessage))
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return decoder.Decode(into)
}
