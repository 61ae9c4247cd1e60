package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/google/uuid"
)

type object = map[string]any

func reply(w http.ResponseWriter, code int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body)
}

// A keystone stands in for Keystone v3, with one password that also serves as
// an application credential's secret.
type keystone struct {
	sync.Mutex
	password string
	manila   string // the catalogue's entry; empty for none
	tokens   map[string]bool
	refusals int
	logins   []object // the requests that were granted
}

// setPassword also revokes every token, as Keystone does.
func (k *keystone) setPassword(password string) {
	k.Lock()
	defer k.Unlock()
	k.password, k.tokens = password, map[string]bool{}
}

func (k *keystone) valid(token string) bool {
	k.Lock()
	defer k.Unlock()
	return k.tokens[token]
}

func (k *keystone) refused() int {
	k.Lock()
	defer k.Unlock()
	return k.refusals
}

func (k *keystone) granted() []object {
	k.Lock()
	defer k.Unlock()
	return k.logins
}

func (k *keystone) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	k.Lock()
	defer k.Unlock()
	var body struct {
		Auth struct {
			Identity struct {
				Password   struct{ User struct{ Password string } }
				Credential struct{ Secret string } `json:"application_credential"`
			}
		}
	}
	var whole object
	raw, _ := io.ReadAll(r.Body) // a body that is cut short does not parse
	if r.URL.Path != "/v3/auth/tokens" || json.Unmarshal(raw, &body) != nil || json.Unmarshal(raw, &whole) != nil {
		http.NotFound(w, r)
		return
	}
	if id := body.Auth.Identity; id.Password.User.Password+id.Credential.Secret != k.password {
		k.refusals++
		reply(w, http.StatusUnauthorized, object{"error": object{"message": "The request you have made requires authentication."}})
		return
	}
	k.logins = append(k.logins, whole)
	service := func(kind, url string) object {
		return object{"type": kind, "endpoints": []object{
			{"interface": "public", "region": "RegionOne", "url": url},
			{"interface": "internal", "region": "RegionTwo", "url": strings.Replace(url, "manila.", "internal.", 1)},
		}}
	}
	catalogue := []object{service("identity", "https://"+r.Host+"/v3")}
	if k.manila != "" {
		catalogue = append(catalogue, service("sharev2", k.manila))
	}
	token := uuid.NewString()
	k.tokens[token] = true
	w.Header().Set("X-Subject-Token", token)
	reply(w, http.StatusCreated, object{"token": object{"project": object{"name": "demo"}, "catalog": catalogue}})
}

type storedShare struct {
	ID       string `json:"id"`
	Name     string `json:"name"`
	Size     int    `json:"size"`
	Protocol string `json:"share_proto"`
	Type     string `json:"share_type"`
	Status   string `json:"status"`
}

// A manila stands in for the Shared File Systems API v2. A share leaves
// "creating" or "deleting" when it is next fetched. Its type can name a fault.
type manila struct {
	valid func(token string) bool

	sync.Mutex
	shares map[string]*storedShare
}

func newManila(valid func(string) bool) *manila {
	return &manila{valid: valid, shares: map[string]*storedShare{}}
}

func (m *manila) list() (all []storedShare) {
	m.Lock()
	defer m.Unlock()
	for _, share := range m.shares {
		all = append(all, *share)
	}
	return all
}

func (m *manila) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	fault := func(code int) { reply(w, code, object{"error": object{"message": http.StatusText(code)}}) }
	if r.URL.Path == "/v2/" {
		reply(w, http.StatusOK, object{"versions": []object{{"id": "v2.0", "status": "CURRENT", "min_version": "2.0", "version": "2.65"}}})
		return
	}
	if !m.valid(r.Header.Get("X-Auth-Token")) {
		fault(http.StatusUnauthorized)
		return
	}
	m.Lock()
	defer m.Unlock()
	share := m.shares[strings.TrimPrefix(r.URL.Path, "/v2/shares/")]
	switch call := fmt.Sprint(r.Method, " ", r.URL.Path); {
	case call == "GET /v2/shares/detail":
		found := []*storedShare{}
		for _, share := range m.shares {
			if name := r.FormValue("name"); name == "" || name == share.Name {
				found = append(found, share)
			}
		}
		reply(w, http.StatusOK, object{"shares": found})
	case call == "POST /v2/shares":
		var body struct{ Share storedShare }
		switch err := json.NewDecoder(r.Body).Decode(&body); {
		case err != nil || body.Share.Size < 1:
			fault(http.StatusBadRequest)
		case body.Share.Size > 1000:
			fault(http.StatusRequestEntityTooLarge)
		default:
			share = &body.Share
			share.ID, share.Status = uuid.NewString(), "creating"
			m.shares[share.ID] = share
			reply(w, http.StatusOK, object{"share": share})
		}
	case share == nil:
		fault(http.StatusNotFound)
	case r.Method == http.MethodDelete && share.Status != "available" && share.Status != "error":
		fault(http.StatusForbidden)
	case r.Method == http.MethodDelete:
		share.Status = "deleting"
		w.WriteHeader(http.StatusAccepted)
	case share.Status == "deleting" && share.Type != "undeletable":
		delete(m.shares, share.ID)
		fault(http.StatusNotFound)
	default:
		switch {
		case share.Status == "deleting":
			share.Status = "error_deleting"
		case share.Type == "unbuildable":
			share.Status = "error"
		case share.Status == "creating" && share.Type != "endless":
			share.Status = "available"
		}
		reply(w, http.StatusOK, object{"share": share})
	}
}
