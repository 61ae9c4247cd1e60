package kerberos

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/jcmturner/gokrb5/v8/iana/errorcode"
	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/iana/msgtype"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"
)

// answerWith serves one connection for each reply, until the listener is closed.
func answerWith(listener net.Listener, replies ...[]byte) {
	for _, reply := range replies {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		_, _ = conn.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(reply))), reply...))
		_, _ = io.Copy(io.Discard, conn)
		_ = conn.(*net.TCPConn).SetLinger(0) // Sockets left in TIME_WAIT would use up the ports.
		conn.Close()
	}
}

// A KDC that lacks the user's key gives no ticket, whatever it sends, and the
// error holds no secret.
func FuzzKDCReplies(f *testing.F) {
	encode := func(message interface{ Marshal() ([]byte, error) }) []byte {
		data, err := message.Marshal()
		if err != nil {
			f.Fatal(err)
		}
		return data
	}
	granter := ticketGranter("CORP.TEST", "CORP.TEST")
	refusal := func(code int32, data string) []byte {
		message := messages.NewKRBError(granter.wire(), granter.realm, code, "")
		message.EData = []byte(data)
		return encode(&message)
	}
	sealed := types.EncryptedData{EType: etypeID.AES128_CTS_HMAC_SHA1_96, Cipher: make([]byte, 64)}
	asReply := messages.KDCRepFields{
		PVNO: 5, MsgType: msgtype.KRB_AS_REP, CRealm: granter.realm, CName: granter.wire(), EncPart: sealed,
		Ticket: messages.Ticket{TktVNO: 5, Realm: granter.realm, SName: granter.wire(), EncPart: sealed},
	}
	tgsReply := asReply
	tgsReply.MsgType = msgtype.KRB_TGS_REP
	// In DER, one hint of the type ETYPE-INFO2, which asks for AES-128.
	askForProof := refusal(errorcode.KDC_ERR_PREAUTH_REQUIRED,
		"\x30\x14\x30\x12\xa1\x03\x02\x01\x13\xa2\x0b\x04\x09\x30\x07\x30\x05\xa0\x03\x02\x01\x11")
	f.Add(false, askForProof, encode(&messages.ASRep{KDCRepFields: asReply}))
	f.Add(false, askForProof, refusal(errorcode.KDC_ERR_PREAUTH_FAILED, ""))
	f.Add(true, encode(&messages.TGSRep{KDCRepFields: tgsReply}), []byte{})
	f.Add(true, refusal(errorcode.KDC_ERR_S_PRINCIPAL_UNKNOWN, ""), []byte{})

	const password = "secret-password"
	tgt := parseCache([]byte(cacheOf(f, "alice", time.Hour)))
	f.Fuzz(func(t *testing.T, hasTicket bool, first, second []byte) {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		defer listener.Close()
		go answerWith(listener, first, second)
		p := &profile{relations: []relation{
			{[]string{"realms", "CORP.TEST", "kdc"}, listener.Addr().String()},
			{[]string{"libdefaults", "dns_canonicalize_hostname"}, "no"},
			{[]string{"libdefaults", "dns_lookup_kdc"}, "no"},
			{[]string{"libdefaults", "clockskew"}, "1000000h"}, // A saved input keeps its time.
		}}
		cred := &credential{user: tgt.client, password: password}
		if hasTicket {
			cred = &credential{user: tgt.client, tgt: tgt}
		}
		unguarded := func(_ context.Context, _ string, try func() error) error { return try() }
		_, err = NewClient(nil, "").obtain(t.Context(), p, cred, Login{Host: "proxy.test", User: "alice@CORP.TEST"}, unguarded)
		if !errors.As(err, new(*Error)) || strings.Contains(err.Error(), password) || strings.Contains(err.Error(), sessionKey) {
			t.Errorf("got %v, want an Error with no secret", err)
		}
	})
}
