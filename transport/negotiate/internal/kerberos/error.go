package kerberos

import (
	"errors"
	"fmt"
	"time"

	"github.com/jcmturner/gokrb5/v8/iana/errorcode"
	"github.com/jcmturner/gokrb5/v8/messages"
)

// A Cause is the kind of a failure.
type Cause int

// The causes of an [Error].
const (
	Other          Cause = iota // the KDC refused for another reason, or made no sense
	BadFile                     // krb5.conf, the ticket cache or the keytab cannot be used
	NoTicket                    // there is no ticket, keytab or password
	Expired                     // the cached ticket has run out
	ClockSkew                   // this machine's clock is too far from the KDC's
	UnknownService              // the KDC does not know the proxy
	Unreachable                 // no KDC is known, or none answered
	WrongPassword               // the KDC rejected the password
	WrongKey                    // the KDC rejected the keytab's key
	Unanswered                  // the KDC got a password or a key, and gave no verdict
	UnknownUser                 // the KDC does not know the user
	AccountLocked               // the account is locked or disabled, or its password has expired
)

// An Error says why there is no token. It never wraps one of gokrb5's errors,
// since those can quote a keytab.
type Error struct {
	Cause   Cause
	Problem string // what went wrong
	Advice  string // what to do about it
}

func (e *Error) Error() string { return e.Problem }

// causeOf returns an error's cause, which is Other for an error of another type.
func causeOf(err error) Cause {
	var e *Error
	if errors.As(err, &e) {
		return e.Cause
	}
	return Other
}

// IsFailedLogin reports whether the KDC may have counted err against the account.
func IsFailedLogin(err error) bool {
	cause := causeOf(err)
	return cause == WrongPassword || cause == WrongKey || cause == Unanswered
}

// errMalformed stands for any failure to encode or decode a message.
var errMalformed = &Error{
	Other, "a Kerberos ticket, key or reply is damaged, or uses an unsupported cipher",
	"check with kinit and kvno that the account and the proxy have AES keys",
}

// contain, when deferred, turns a panic into an error. gokrb5 indexes what it
// has parsed without checking its length.
func contain(err *error, instead error) {
	if recover() != nil {
		*err = instead
	}
}

func skewed(kdcTime time.Time) *Error {
	problem := fmt.Sprintf("this machine's clock is %v away from the Kerberos KDC's", time.Since(kdcTime).Abs().Round(time.Second))
	return &Error{ClockSkew, problem, "set the clock, and keep it set with NTP"}
}

// refused explains an error that the KDC sent when user asked for a ticket to service.
func refused(reply *messages.KRBError, user, service principal) *Error {
	switch reply.ErrorCode {
	case errorcode.KRB_AP_ERR_SKEW, errorcode.KRB_AP_ERR_TKT_NYV:
		return skewed(reply.STime)
	case errorcode.KRB_AP_ERR_TKT_EXPIRED, errorcode.KDC_ERR_TGT_REVOKED:
		return &Error{Expired, fmt.Sprintf("the KDC no longer accepts the Kerberos ticket of %s", user), "run kinit"}
	case errorcode.KDC_ERR_C_PRINCIPAL_UNKNOWN, errorcode.KDC_ERR_WRONG_REALM:
		return &Error{
			UnknownUser, fmt.Sprintf("the Kerberos KDC does not know the user %s", user),
			"check the name and the realm, as in user@EXAMPLE.COM",
		}
	case errorcode.KDC_ERR_S_PRINCIPAL_UNKNOWN:
		return &Error{
			UnknownService, fmt.Sprintf("the Kerberos KDC does not know the service %s", service),
			"name the proxy by its full host name, not by an address, or set the service name that it is registered under",
		}
	case errorcode.KDC_ERR_CLIENT_REVOKED, errorcode.KDC_ERR_NAME_EXP:
		return &Error{
			AccountLocked, fmt.Sprintf("the Kerberos account %s is locked or disabled", user),
			"ask the domain's administrator to unlock it",
		}
	case errorcode.KDC_ERR_KEY_EXPIRED:
		return &Error{AccountLocked, fmt.Sprintf("the Kerberos password of %s has expired", user), "change it with kpasswd"}
	}
	problem := fmt.Sprintf("the Kerberos KDC refused %s a ticket for %s: %s", user, service, errorcode.Lookup(reply.ErrorCode))
	return &Error{Other, problem, "show this to the domain's administrator"}
}
