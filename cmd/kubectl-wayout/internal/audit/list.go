package audit

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"
)

// eachItem visits the objects that have the selector's labels, a page at a time.
//
// A page's token expires after some minutes. The refusal has a new one, which
// goes on from the same place with the objects as they now are.
func eachItem[Item, List runtime.Object](
	ctx context.Context, list func(context.Context, metav1.ListOptions) (List, error), selector string, visit func(Item),
) error {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		page, err := list(ctx, options)
		if expired, ok := errors.AsType[*apierrors.StatusError](err); ok && expired.ErrStatus.Continue != "" {
			options.Continue = expired.ErrStatus.Continue
			return list(ctx, options)
		}
		return page, err
	})
	pages.PageBufferSize = 0 // one page is fetched while another is checked
	return pages.EachListItem(ctx, metav1.ListOptions{LabelSelector: selector}, func(item runtime.Object) error {
		visit(item.(Item))
		return nil
	})
}
