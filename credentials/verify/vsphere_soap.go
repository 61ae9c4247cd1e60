package verify

import (
	"cmp"
	"context"
	"encoding/xml"
	"fmt"
	"net/http"
	"net/url"
	"strings"
)

// A vimClient makes calls of vSphere's SOAP API, which is named vim25.
type vimClient struct {
	passwordClient
	url    *url.URL
	cookie string
}

// A vimReply is the element in an answer's body: a fault, or a result of any of our calls.
type vimReply struct {
	XMLName xml.Name

	Product        string `xml:"returnval>about>fullName"`
	SessionManager string `xml:"returnval>sessionManager"`
	UserName       string `xml:"returnval>userName"`

	Message string `xml:"faultstring"`
	Detail  struct {
		Fault struct {
			XMLName xml.Name
			Type    string `xml:"type,attr"`
		} `xml:",any"`
	} `xml:"detail"`
}

// call invokes a method of an object. The arguments are XML already. A fault
// comes back as Unreachable, with its type as the code.
func (c *vimClient) call(ctx context.Context, method, objectType, object, arguments string) (vimReply, *Error) {
	body := fmt.Appendf(nil, `%s<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/"><s:Body>`+
		`<%s xmlns="urn:vim25"><_this type="%s">%s</_this>%s</%[2]s></s:Body></s:Envelope>`,
		xml.Header, method, objectType, vimEscape(object), arguments)
	// A vCenter serves every older version of the API, and these calls are in all of them.
	header := http.Header{"Content-Type": {`text/xml; charset="utf-8"`}, "Soapaction": {"urn:vim25/6.5"}}
	if c.cookie != "" {
		header.Set("Cookie", c.cookie)
	}
	a, e := c.send(ctx, c.url, header, body)
	if e != nil {
		return vimReply{}, e
	}
	for _, line := range a.Header.Values("Set-Cookie") {
		if cookie, err := http.ParseSetCookie(line); err == nil && cookie.Name == "vmware_soap_session" {
			c.cookie, _, _ = strings.Cut(line, ";")
			c.secrets = append(c.secrets, cookie.Value)
		}
	}
	var envelope struct {
		Body struct {
			Reply vimReply `xml:",any"`
		}
	}
	err := xml.Unmarshal(a.Body, &envelope)
	switch reply := envelope.Body.Reply; {
	case err != nil:
	case reply.XMLName.Local == "Fault":
		code := cmp.Or(reply.Detail.Fault.Type, strings.TrimSuffix(reply.Detail.Fault.XMLName.Local, "Fault"))
		problem := fmt.Sprintf("%s refused %s: %s", c.endpoint, method, c.quote(cmp.Or(reply.Message, code)))
		return reply, c.fail(Unreachable, c.clean(code), problem, "check the health of vCenter's services")
	case reply.XMLName.Local == method+"Response" && a.Status == http.StatusOK:
		return reply, nil
	}
	return vimReply{}, c.unexpectedAnswer(a, "vCenter", "check the server and the port")
}

// vimEscape returns text as XML character data.
func vimEscape(text string) string {
	var escaped strings.Builder
	_ = xml.EscapeText(&escaped, []byte(text)) // a Builder does not fail
	return escaped.String()
}

// invalidInXML reports whether escaping would put U+FFFD in place of a character.
func invalidInXML(text string) bool {
	return strings.Count(vimEscape(text), "\uFFFD") != strings.Count(text, "\uFFFD")
}
