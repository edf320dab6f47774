package wire

import (
	"encoding/xml"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// Query serves the awsQuery protocol: a form in, XML out. A service embeds it.
// Results are structs for encoding/xml, with lists tagged `xml:"Name>member"`.
type Query struct {
	Namespace  string
	Operations map[string]Handler
}

// QueryOp adapts a typed operation. In's fields are named as in the API and may be strings,
// integers, booleans, structs, and slices of or pointers to these. A list sent empty is
// non-nil. A parameter that In lacks is refused, not ignored.
func QueryOp[In, Out any](op func(*Request, *In) (Out, error)) Handler {
	return func(r *Request) (any, error) {
		var in In
		form := Form(r)
		form.Del("Action")
		form.Del("Version")
		if err := decodeForm(form, "", reflect.ValueOf(&in).Elem()); err != nil {
			return nil, err
		}
		if len(form) > 0 {
			return nil, NotModelled("%q in %s", slices.Sorted(maps.Keys(form))[0], r.Operation)
		}
		return op(r, &in)
	}
}

// Form returns the parameters of a Query request.
func Form(r *Request) url.Values {
	form, _ := url.ParseQuery(string(r.Body))
	return form
}

// decodeForm fills into from the parameters under name, and removes those it used.
func decodeForm(form url.Values, name string, into reflect.Value) error {
	if name != "" && !hasParameter(form, name) {
		return nil
	}
	text := form.Get(name)
	var err error
	switch into.Kind() {
	case reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		return decodeForm(form, name, into.Elem())
	case reflect.Struct:
		for i := 0; i < into.NumField() && err == nil; i++ {
			member := strings.TrimPrefix(name+"."+into.Type().Field(i).Name, ".")
			err = decodeForm(form, member, into.Field(i))
		}
	case reflect.Slice:
		into.Set(reflect.MakeSlice(into.Type(), 0, 0))
		for i := 0; err == nil && hasParameter(form, name+".member."+strconv.Itoa(i+1)); i++ {
			into.Set(reflect.Append(into, reflect.Zero(into.Type().Elem())))
			err = decodeForm(form, name+".member."+strconv.Itoa(i+1), into.Index(i))
		}
	case reflect.String:
		into.SetString(text)
	default:
		if Unmarshal([]byte(text), into.Addr().Interface()) != nil {
			err = Errorf("ValidationError", "Value %q at '%s' is not a valid %s", text, name, into.Kind())
		}
	}
	form.Del(name)
	return err
}

func hasParameter(form url.Values, name string) bool {
	if form.Has(name) {
		return true
	}
	for key := range form {
		if strings.HasPrefix(key, name+".") {
			return true
		}
	}
	return false
}

// Operation implements Service.
func (q *Query) Operation(r *Request) string { return Form(r).Get("Action") }

// Serve implements Service.
func (q *Query) Serve(r *Request) (*Response, error) {
	handler, ok := q.Operations[r.Operation]
	if !ok {
		return nil, NotModelled("the operation %q", r.Operation)
	}
	out, err := handler(r)
	if err != nil {
		return nil, err
	}
	body := fmt.Appendf(nil, `<%[1]sResponse xmlns=%[2]q>%[3]s<ResponseMetadata><RequestId>%[4]s</RequestId></ResponseMetadata></%[1]sResponse>`,
		r.Operation, q.Namespace, XML(r.Operation+"Result", out), r.ID)
	return xmlReply(r, http.StatusOK, body), nil
}

// Fail implements Service.
func (q *Query) Fail(r *Request, e *Error) *Response {
	type detail struct{ Type, Code, Message string }
	body := struct {
		Error     detail
		RequestID string `xml:"RequestId"`
	}{detail{"Sender", e.Code, e.Message}, r.ID}
	if e.Status >= http.StatusInternalServerError {
		body.Error.Type = "Receiver"
	}
	if e.Code == "ValidationException" {
		body.Error.Code = "ValidationError"
	}
	return xmlReply(r, e.Status, XML("ErrorResponse", body))
}

func xmlReply(r *Request, status int, body []byte) *Response {
	return &Response{Status: status, Body: body, Header: http.Header{"Content-Type": {"text/xml"}, "X-Amzn-Requestid": {r.ID}}}
}

// XML encodes a value that is known to be encodable as the element root.
func XML(root string, value any) []byte {
	var out strings.Builder
	if err := xml.NewEncoder(&out).EncodeElement(value, xml.StartElement{Name: xml.Name{Local: root}}); err != nil {
		panic(err)
	}
	return []byte(out.String())
}
