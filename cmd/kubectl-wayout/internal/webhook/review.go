package webhook

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"sync"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	kubejson "k8s.io/apimachinery/pkg/util/json"

	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/podinject"
	"github.com/wayout/wayout/internal/inject"
	"github.com/wayout/wayout/internal/redact"
)

const (
	// An ordinary review takes 3 MB at most, and mostly waits for the API server.
	// Any other can take 100 MB, so those go one at a time.
	ordinaryTurns  = 64
	ordinaryValues = 2000
	ordinaryPatch  = 256 << 10

	// A container may list each Service in two variables and in Java's options.
	serviceCopies    = 3
	usualServiceSize = 40

	maxMessage = 600
)

var reviewType = metav1.TypeMeta{APIVersion: admissionv1.SchemeGroupVersion.String(), Kind: "AdmissionReview"}

// A request is what the webhook reads of an AdmissionRequest. The rest has lists
// and maps, which could take many times their length to decode.
type request struct {
	UID         types.UID               `json:"uid"`
	Kind        metav1.GroupVersionKind `json:"kind"`
	SubResource string                  `json:"subResource"`
	Namespace   string                  `json:"namespace"`
	Operation   admissionv1.Operation   `json:"operation"`
	Object      runtime.RawExtension    `json:"object"`
	DryRun      bool                    `json:"dryRun"`

	pod     podinject.Outline // of Object
	arrived time.Time
}

// serveReview answers one AdmissionReview.
func (w *Webhook) serveReview(rw http.ResponseWriter, r *http.Request) {
	began := time.Now()
	if w.draining.Load() {
		// The API server's next request then opens a connection to another replica.
		rw.Header().Set("Connection", "close")
	}
	ctx, cancel := context.WithTimeout(r.Context(), reviewTimeout)
	defer cancel()
	c := &call{rw: rw, request: r, peer: peerOf(r.RemoteAddr), held: w.held, cancel: cancel}
	defer c.release()

	answer, result, err := w.answer(ctx, c)
	w.metrics.observe(result, time.Since(began))
	if err != nil {
		w.log.Warn("refused a request", "from", r.RemoteAddr, "error", message(err))
		c.fail(err)
		return
	}
	c.write(answer)
}

// answer reads a call's review, and decides on it when its turn comes.
func (w *Webhook) answer(ctx context.Context, c *call) (answer *bytes.Buffer, result outcome, err error) {
	body, err := c.read(ctx)
	if errors.Is(err, errBusy) {
		return nil, outcomeFailed, err
	} else if err != nil {
		return nil, outcomeMalformed, err
	}
	arrived := time.Now()
	parse := sync.OnceValues(func() (*request, error) { return parseReview(body) })
	waitErr := w.laneFor(len(body), parse).run(ctx, c.peer, func() {
		c.release() // the lane bounds it now
		answer, result, err = w.decide(ctx, parse, arrived)
	})
	if waitErr != nil || errors.Is(ctx.Err(), context.Canceled) {
		return nil, outcomeFailed, errBusy
	}
	return answer, result, err
}

// laneFor chooses by what a review can cost. A long one is not parsed before its turn.
func (w *Webhook) laneFor(length int, parse func() (*request, error)) *lane {
	if length >= ordinaryLength {
		return w.large
	}
	request, err := parse()
	current := w.snapshots.current()
	if err != nil || current == nil {
		return w.ordinary
	}
	services, _ := w.store.watchedServices()
	perContainer := current.plan.ContainerSize() + serviceCopies*min(len(services)*usualServiceSize, inject.MaxServiceBytes)
	if request.pod.Values > ordinaryValues || request.pod.Containers*perContainer > ordinaryPatch {
		return w.large
	}
	return w.ordinary
}

func (w *Webhook) decide(ctx context.Context, parse func() (*request, error), arrived time.Time) (*bytes.Buffer, outcome, error) {
	request, err := parse()
	if err != nil {
		return nil, outcomeMalformed, err
	}
	request.arrived = arrived
	v := w.admit(ctx, request)
	if v.err != nil {
		w.log.Warn("refused a pod", "namespace", safeLine(request.Namespace, maxMessage), "result", v.outcome, "error", message(v.err))
	}
	answer, err := v.encode(request)
	return answer, v.outcome, err
}

func parseReview(body []byte) (*request, error) {
	var review struct {
		metav1.TypeMeta
		Request *request `json:"request"`
	}
	err := kubejson.Unmarshal(body, &review)
	switch {
	case err != nil:
		return nil, badRequest("the body is not an AdmissionReview in JSON: %w", err)
	case review.TypeMeta != reviewType:
		return nil, badRequest("the body has the kind %.100q of %.100q, and must be an AdmissionReview of %s",
			review.Kind, review.APIVersion, reviewType.APIVersion)
	case review.Request == nil || review.Request.UID == "" || review.Request.Operation == "":
		return nil, badRequest("the review has no request with a uid and an operation")
	}
	review.Request.pod = podinject.Measure(review.Request.Object.Raw)
	return review.Request, nil
}

// encode returns the AdmissionReview that answers request.
func (v verdict) encode(request *request) (*bytes.Buffer, error) {
	response := &admissionv1.AdmissionResponse{UID: request.UID, Allowed: v.err == nil, Warnings: warnings(v.omissions)}
	if v.err != nil {
		response.Result = &metav1.Status{Status: metav1.StatusFailure, Code: v.code, Message: message(v.err)}
	}
	if len(v.patch) > 0 {
		patch, err := encodeJSON(v.patch)
		if err != nil {
			return nil, err
		}
		response.Patch, response.PatchType = patch.Bytes(), new(admissionv1.PatchTypeJSONPatch)
	}
	return encodeJSON(admissionv1.AdmissionReview{TypeMeta: reviewType, Response: response})
}

// encodeJSON does not spell "<" in six bytes, as json.Marshal does.
func encodeJSON(value any) (*bytes.Buffer, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	return &text, encoder.Encode(value)
}

// message returns an error as it may be logged, or shown to a pod's author.
func message(err error) string { return safeLine(err.Error(), maxMessage) }

// safeLine returns the start of a text, with no login. Of a very long one it looks
// only at the first whole words, since part of a login would not be recognised.
func safeLine(text string, limit int) string {
	const looked = 16 << 10
	if len(text) > looked {
		text = text[:strings.LastIndexByte(text[:looked], ' ')+1] + "..."
	}
	return redact.Line(redact.Userinfo(text), limit)
}
