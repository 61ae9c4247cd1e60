package kerberos

import (
	"context"
	"fmt"
	"strings"
	"time"

	krbclient "github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/credentials"
	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana/chksumtype"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/iana/patype"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/spnego"
	"github.com/jcmturner/gokrb5/v8/types"
)

// maxReferrals is the most realms that a request passes through.
const maxReferrals = 6

// A ticket lets a client use one service until its end.
type ticket struct {
	client principal
	sealed messages.Ticket // which only the service can read
	key    types.EncryptionKey
	clock  clock
	end    time.Time // by this machine's clock
}

// newTicket takes the ticket from a decrypted reply, if that answers our request.
func newTicket(reply *messages.KDCRepFields, nonce int, kdcClock clock) (*ticket, error) {
	secret := reply.DecryptedEncPart
	if secret.Nonce != nonce {
		return nil, errMalformed
	}
	client := principal{reply.CName.PrincipalNameString(), reply.CRealm}
	return &ticket{client: client, sealed: reply.Ticket, key: secret.Key, clock: kdcClock, end: kdcClock.local(secret.EndTime)}, nil
}

// requestOptions returns the settings from which gokrb5 builds a request.
func requestOptions(ciphers []int32, kdcClock clock) *config.Config {
	return &config.Config{LibDefaults: config.LibDefaults{
		DefaultTktEnctypeIDs: ciphers,
		DefaultTGSEnctypeIDs: ciphers,
		KDCDefaultOptions:    types.NewKrbFlags(),
		NoAddresses:          true,
		TicketLifetime:       24*time.Hour + time.Duration(kdcClock), // It is added to this machine's time.
	}}
}

// serviceTicket trades a ticket-granting ticket for a ticket to a service. It
// starts at the user's realm, and follows each KDC's referral to the next.
func serviceTicket(ctx context.Context, p *profile, tgt *ticket, service principal) (*ticket, error) {
	at := tgt.client.realm
	for range maxReferrals {
		want := principal{service.name, at}
		if service.realm != "" && service.realm != at {
			want = ticketGranter(service.realm, at)
		}
		got, err := tgt.exchange(ctx, p, want)
		if err != nil {
			return nil, err
		}
		next, isReferral := strings.CutPrefix(got.sealed.SName.PrincipalNameString(), "krbtgt/")
		if !isReferral {
			return got, nil
		}
		if at == service.realm {
			service.realm = "" // The KDC knows better than krb5.conf.
		}
		tgt, at = got, next
	}
	return nil, &Error{
		UnknownService, fmt.Sprintf("the Kerberos KDCs refer %s from realm to realm without end", service.name),
		"give the service name with its realm",
	}
}

// exchange asks the service's realm for one ticket.
func (t *ticket) exchange(ctx context.Context, p *profile, service principal) (*ticket, error) {
	kdc, err := findRealm(ctx, p, service.realm)
	if err != nil {
		return nil, err
	}
	kdc.clock = t.clock
	var request messages.TGSReq
	encoded, refusal, err := kdc.ask(ctx, func() (_ []byte, err error) {
		options := requestOptions(allCiphers, kdc.clock)
		options.LibDefaults.Canonicalize = true // This asks for referrals.
		request, err = messages.NewTGSReq(t.client.wire(), service.realm, options, t.sealed, t.key, service.wire(), false)
		if err != nil || t.sign(&request, kdc.clock.now()) != nil {
			return nil, errMalformed
		}
		return request.Marshal()
	})
	if err != nil {
		return nil, err
	}
	if refusal != nil {
		return nil, refused(refusal, t.client, service)
	}
	var reply messages.TGSRep
	if reply.Unmarshal(encoded) != nil || reply.DecryptEncPart(t.key) != nil {
		return nil, errMalformed
	}
	return newTicket(&reply.KDCRepFields, request.ReqBody.Nonce, kdc.clock)
}

// sign replaces a request's authenticator. gokrb5's names the realm that issued
// the ticket as the user's, which is wrong from the second referral on.
func (t *ticket) sign(request *messages.TGSReq, now time.Time) error {
	body, err := request.ReqBody.Marshal()
	if err != nil {
		return err
	}
	cipher, err := crypto.GetEtype(t.key.KeyType)
	if err != nil {
		return err
	}
	sum, err := cipher.GetChecksumHash(t.key.KeyValue, body, keyusage.TGS_REQ_PA_TGS_REQ_AP_REQ_AUTHENTICATOR_CHKSUM)
	if err != nil {
		return err
	}
	proof, err := t.present(types.Checksum{CksumType: cipher.GetHashID(), Checksum: sum}, now)
	if err != nil {
		return err
	}
	value, err := proof.Marshal()
	request.PAData = types.PADataSequence{{PADataType: patype.PA_TGS_REQ, PADataValue: value}}
	return err
}

// present returns the ticket, with a proof that we hold its key now.
func (t *ticket) present(sum types.Checksum, now time.Time) (messages.APReq, error) {
	authenticator, err := types.NewAuthenticator(t.client.realm, t.client.wire())
	if err != nil {
		return messages.APReq{}, err
	}
	authenticator.Cksum, authenticator.CTime, authenticator.Cusec = sum, now, now.Nanosecond()/1000
	return messages.NewAPReq(t.sealed, t.key, authenticator)
}

// gssChecksum asks for integrity and confidentiality, with no channel binding (RFC 4121, section 4.1.1).
var gssChecksum = [24]byte{0: 16, 20: gssapi.ContextFlagInteg | gssapi.ContextFlagConf}

// token returns a new SPNEGO token. A service accepts each token once.
func (t *ticket) token() (token []byte, err error) {
	defer contain(&err, errMalformed)
	// gokrb5 gives the frame. The request in it is replaced, since it goes by this machine's clock.
	owner := &krbclient.Client{Credentials: credentials.NewFromPrincipalName(t.client.wire(), t.client.realm)}
	frame, err := spnego.NewKRB5TokenAPREQ(owner, t.sealed, t.key, nil, nil)
	if err != nil {
		return nil, errMalformed
	}
	frame.APReq, err = t.present(types.Checksum{CksumType: chksumtype.GSSAPI, Checksum: gssChecksum[:]}, t.clock.now())
	if err != nil {
		return nil, errMalformed
	}
	var offer spnego.NegTokenInit
	offer.MechTypes = append(offer.MechTypes, frame.OID)
	offer.MechTokenBytes, err = frame.Marshal()
	if err != nil {
		return nil, errMalformed
	}
	token, err = (&spnego.SPNEGOToken{Init: true, NegTokenInit: offer}).Marshal()
	if err != nil {
		return nil, errMalformed
	}
	return token, nil
}
