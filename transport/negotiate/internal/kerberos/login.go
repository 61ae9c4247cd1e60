package kerberos

import (
	"context"
	"encoding/asn1"
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/iana/errorcode"
	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/iana/nametype"
	"github.com/jcmturner/gokrb5/v8/iana/patype"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"
)

// aesCiphers are the only ones used with a password. Offering RC4 would let a
// false KDC ask for a proof that is cheap to crack.
var aesCiphers = []int32{
	etypeID.AES256_CTS_HMAC_SHA1_96, etypeID.AES128_CTS_HMAC_SHA1_96,
	etypeID.AES256_CTS_HMAC_SHA384_192, etypeID.AES128_CTS_HMAC_SHA256_128,
}

// allCiphers adds RC4, which older service accounts of Active Directory still have.
var allCiphers = slices.Concat(aesCiphers, []int32{etypeID.RC4_HMAC})

// logIn trades a password or a key for a ticket-granting ticket, as kinit does.
func logIn(ctx context.Context, p *profile, c *credential) (*ticket, error) {
	offered := c.ciphers()
	if len(offered) == 0 {
		return nil, &Error{
			BadFile, fmt.Sprintf("the keytab %s has no AES or RC4 key of %s", c.keytab, c.user),
			"make a keytab with an AES key",
		}
	}
	// The KDC takes the user's key and the session's from one list. The session's
	// can be of a cipher that the keytab lacks, and may have to be.
	for _, cipher := range aesCiphers {
		if !slices.Contains(offered, cipher) {
			offered = append(offered, cipher)
		}
	}
	var (
		kdc     *realm
		request messages.ASReq
		encoded []byte
		refusal *messages.KRBError
		err     error
	)
	// The KDCs of a forest say which of its realms has a sign-in name.
	for at, referrals := c.user.realm, 0; ; at, referrals = refusal.CRealm, referrals+1 {
		kdc, err = findRealm(ctx, p, at)
		if err != nil {
			return nil, err
		}
		encoded, refusal, err = kdc.ask(ctx, func() (_ []byte, err error) {
			request, err = c.request(kdc, offered)
			if err != nil {
				return nil, err
			}
			return request.Marshal()
		})
		if err != nil {
			return nil, err
		}
		if !c.enterprise || refusal == nil || refusal.ErrorCode != errorcode.KDC_ERR_WRONG_REALM || referrals == maxReferrals {
			break
		}
	}
	var hints types.PADataSequence // the cipher and the salt of the user's key
	if refusal != nil && refusal.ErrorCode == errorcode.KDC_ERR_PREAUTH_REQUIRED {
		if hints.Unmarshal(refusal.EData) != nil {
			return nil, errMalformed
		}
		request.PAData, err = c.proof(hints, kdc.clock.now())
		if err != nil {
			return nil, err
		}
		// The KDC counts a wrong proof even if the caller has left, so wait for its verdict.
		encoded, refusal, err = kdc.send(context.WithoutCancel(ctx), request.Marshal)
		if causeOf(err) == Unreachable {
			return nil, &Error{Unanswered, err.Error(), "check the login with kinit"}
		}
		if err != nil {
			return nil, err
		}
	}
	if refusal != nil {
		if refusal.ErrorCode == errorcode.KDC_ERR_PREAUTH_FAILED || refusal.ErrorCode == errorcode.KRB_AP_ERR_BAD_INTEGRITY {
			return nil, c.rejected()
		}
		return nil, refused(refusal, c.user, ticketGranter(c.user.realm, c.user.realm))
	}

	var reply messages.ASRep
	if reply.Unmarshal(encoded) != nil {
		return nil, errMalformed
	}
	key, err := c.key(reply.EncPart.EType, slices.Concat(hints, reply.PAData))
	if err != nil {
		return nil, err
	}
	plain, err := crypto.DecryptEncPart(reply.EncPart, key, keyusage.AS_REP_ENCPART)
	if err != nil {
		return nil, c.rejected() // An account that needs no proof shows a wrong password only here.
	}
	if reply.DecryptedEncPart.Unmarshal(plain) != nil {
		return nil, errMalformed
	}
	if _, err := kdc.setClock(reply.DecryptedEncPart.AuthTime); err != nil {
		return nil, err
	}
	return newTicket(&reply.KDCRepFields, request.ReqBody.Nonce, kdc.clock)
}

// request returns a request for a ticket-granting ticket, with no proof yet.
func (c *credential) request(kdc *realm, ciphers []int32) (messages.ASReq, error) {
	options, name := requestOptions(ciphers, kdc.clock), c.user.wire()
	if c.enterprise {
		options.LibDefaults.Canonicalize = true
		name = types.PrincipalName{NameType: nametype.KRB_NT_ENTERPRISE, NameString: []string{c.user.name}}
	}
	return messages.NewASReqForTGT(kdc.name, options, name)
}

func (c *credential) rejected() *Error {
	if c.keytab != "" {
		return &Error{
			WrongKey, fmt.Sprintf("the Kerberos KDC rejected the key of %s in %s", c.user, c.keytab),
			"replace the keytab; a change of password outdates it",
		}
	}
	return &Error{
		WrongPassword, fmt.Sprintf("the Kerberos KDC rejected the password of %s", c.user),
		"check the proxy's user name and password",
	}
}

// ciphers returns those that the credential has a key for, best first.
func (c *credential) ciphers() []int32 {
	if c.keys == nil {
		return aesCiphers
	}
	return slices.DeleteFunc(slices.Clone(allCiphers), func(cipher int32) bool {
		return !slices.ContainsFunc(c.keys, func(key types.EncryptionKey) bool { return key.KeyType == cipher })
	})
}

// key returns the user's long-term key for a cipher.
func (c *credential) key(cipher int32, hints types.PADataSequence) (types.EncryptionKey, error) {
	if !slices.Contains(c.ciphers(), cipher) {
		return types.EncryptionKey{}, errMalformed
	}
	for _, key := range c.keys {
		if key.KeyType == cipher {
			return key, nil
		}
	}
	if slices.ContainsFunc(hints, hasOddCost) {
		return types.EncryptionKey{}, errMalformed
	}
	key, _, err := crypto.GetKeyFromPassword(c.password, c.user.wire(), c.user.realm, cipher, hints)
	if err != nil {
		return key, errMalformed
	}
	return key, nil
}

// hasOddCost reports whether a hint asks for so few rounds of hashing that the
// password is easy to guess, or so many that the login would hang.
func hasOddCost(hint types.PAData) bool {
	entries, _ := hint.GetETypeInfo2() // There are none in a hint of another kind.
	if len(entries) == 0 || len(entries[0].S2KParams) != 4 {
		return false
	}
	rounds := binary.BigEndian.Uint32(entries[0].S2KParams)
	return rounds < 4096 || rounds > 1<<20
}

// proof returns the time, encrypted in the key that the KDC asks for.
func (c *credential) proof(hints types.PADataSequence, now time.Time) (types.PADataSequence, error) {
	i := slices.IndexFunc(hints, func(hint types.PAData) bool { return hint.PADataType == patype.PA_ETYPE_INFO2 })
	if i < 0 {
		return nil, errMalformed
	}
	wanted, err := hints[i].GetETypeInfo2()
	if err != nil || len(wanted) == 0 {
		return nil, errMalformed
	}
	key, err := c.key(wanted[0].EType, hints)
	if err != nil {
		return nil, err
	}
	stamp, err := asn1.Marshal(types.PAEncTSEnc{PATimestamp: now, PAUSec: now.Nanosecond() / 1000})
	if err != nil {
		return nil, errMalformed
	}
	encrypted, err := crypto.GetEncryptedData(stamp, key, keyusage.AS_REQ_PA_ENC_TIMESTAMP, 0)
	if err != nil {
		return nil, errMalformed
	}
	value, err := encrypted.Marshal()
	if err != nil {
		return nil, errMalformed
	}
	return types.PADataSequence{{PADataType: patype.PA_ENC_TIMESTAMP, PADataValue: value}}, nil
}
