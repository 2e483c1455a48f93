from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied, ValidationError
from django.db.models import Count, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import path, reverse
from django.utils.html import format_html
from django.utils.http import content_disposition_header
from django.utils.translation import gettext_lazy as _
from unfold.widgets import UnfoldAdminFileFieldWidget

from agents.attachments import check_size
from agents.errors import Refused
from memory import background
from memory.knowledge import documents
from memory.models import Collection, Document, Edition
from tools.admin.base import ABILITIES, ModelAdmin


class CollectionForm(forms.ModelForm[Collection]):
    def clean(self) -> None:
        super().clean()
        if bool(self.cleaned_data.get("everyone")) == bool(self.cleaned_data.get("groups")):
            raise ValidationError(_("Either open it to everyone, or choose the groups that may read it."))


@admin.register(Collection)
class CollectionAdmin(ModelAdmin):
    menu, icon, menu_order = ABILITIES, "library_books", 30
    form = CollectionForm
    list_display = ["name", "readers", "contents"]
    search_fields = ["name"]
    autocomplete_fields = ["agents", "groups"]
    fields = ["name", "agents", "everyone", "groups", "embedding_provider", "embedding_model"]

    def get_queryset(self, request: HttpRequest) -> Any:
        return (
            super()
            .get_queryset(request)
            .annotate(size=Count("documents"))
            .prefetch_related("groups")
            .order_by("name")
        )

    @admin.display(description=_("open to"))
    def readers(self, collection: Collection) -> str:
        return str(_("Everyone")) if collection.everyone else ", ".join(map(str, collection.groups.all()))

    @admin.display(description=_("documents"))
    def contents(self, collection: Any) -> str:
        listing = reverse("admin:memory_document_changelist")
        return format_html(
            '<a href="{}?collection__id__exact={}">{}</a>', listing, collection.pk, collection.size
        )

    def save_model(self, request: HttpRequest, obj: Collection, form: Any, change: bool) -> None:
        obj.save()
        background.wake(background.EMBEDDING)


class FilesInput(UnfoldAdminFileFieldWidget):
    allow_multiple_selected = True


class FilesField(forms.FileField):
    def clean(self, data: Any, initial: Any = None) -> list[Any]:
        clean_one = super().clean
        files = list(filter(None, [clean_one(file) for file in data or [None]]))
        for file in files:
            try:
                check_size(file.size)
            except Refused as refusal:
                raise ValidationError(f"{file.name}: {refusal}") from None
        return files


class UploadForm(forms.ModelForm[Document]):
    uploads = FilesField(
        label=_("Files"),
        widget=FilesInput,
        help_text=_(
            "PDF, Word, Excel, CSV, Markdown, HTML or text. A file replaces the document of the same name."
        ),
    )


class ReplaceForm(forms.ModelForm[Document]):
    uploads = FilesField(
        label=_("New edition"),
        required=False,
        widget=FilesInput({"multiple": False}),
    )

    def clean_name(self) -> str:
        name: str = self.cleaned_data["name"]
        if self.instance.collection.documents.filter(name=name).exclude(pk=self.instance.pk).exists():
            raise ValidationError(_("The collection already has a document with this name."))
        return name


@admin.register(Document)
class DocumentAdmin(ModelAdmin):
    menu, icon, menu_order = ABILITIES, "description", 31
    list_display = ["name", "collection", "status", "uploaded"]
    list_filter = ["collection"]
    search_fields = ["name"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Document]:
        rows: QuerySet[Document] = super().get_queryset(request)
        return rows.select_related("collection").prefetch_related("editions")

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        return super().get_form(request, obj, change, **kwargs | {"form": ReplaceForm if obj else UploadForm})

    def get_fields(self, request: HttpRequest, obj: Document | None = None) -> list[str]:
        if obj is None:
            return ["collection", "uploads"]
        return [
            "name",
            "collection",
            "status",
            "original",
            *["uploads"] * self.has_change_permission(request),
        ]

    def get_readonly_fields(self, request: HttpRequest, obj: Document | None = None) -> list[str]:
        return ["collection", "status", "original"] if obj else []

    @admin.display(description=_("state"))
    def status(self, document: Document) -> str:
        return documents.status(document)

    @admin.display(description=_("uploaded"))
    def uploaded(self, document: Document) -> Any:
        return document.newest.uploaded_at

    @admin.display(description=_("file"))
    def original(self, document: Document) -> str:
        address = reverse("admin:memory_document_file", args=[document.pk])
        return format_html('<a class="text-primary-600" href="{}">{}</a>', address, document.newest.name)

    def save_model(self, request: HttpRequest, obj: Document, form: Any, change: bool) -> None:
        if change:
            obj.save()
        for file in form.cleaned_data["uploads"]:
            taken = obj.collection.documents.filter(name=file.name).exists()
            if taken and not self.has_change_permission(request):
                raise PermissionDenied
            stored = documents.upload(obj.collection, file.name, file.read(), obj if change else None)
            obj.pk, obj.name = stored.pk, stored.name

    def response_add(
        self, request: HttpRequest, obj: Document, post_url_continue: Any = None
    ) -> HttpResponse:
        messages.success(request, _("Uploaded. Each document can be searched once it is ready."))
        return redirect("admin:memory_document_changelist")

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        busy = Edition.objects.filter(state=Edition.State.INDEXING, document__isnull=False).exists()
        response = super().changelist_view(request, extra_context)
        if busy and request.method == "GET":
            response["Refresh"] = "3"
        return response

    def get_urls(self) -> list[Any]:
        download = self.admin_site.admin_view(self.download)
        return [path("<int:pk>/file/", download, name="memory_document_file"), *super().get_urls()]

    def download(self, request: HttpRequest, pk: int) -> Any:
        if not self.has_view_permission(request):
            raise PermissionDenied
        edition = get_object_or_404(Document, pk=pk).newest
        headers = {"Content-Disposition": content_disposition_header(True, edition.name)}
        return HttpResponse(edition.upload.data, "application/octet-stream", headers=headers)
