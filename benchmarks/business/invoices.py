"""The correct invoices of ZUGFeRD/corpus, and what the XML inside each says."""

import re
from collections.abc import Iterator
from contextlib import closing, suppress
from datetime import date
from decimal import Decimal
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import pypdfium2

from benchmarks.business.measures import Item, Label, Truth, Value

FOLDERS = ("ZUGFeRDv1/correct", "ZUGFeRDv2/correct", "XML-Rechnung/FX")

# The XML holds no labels. These are the usual ones, by the end of the value's path.
LABELS = {
    "ExchangedDocument/ID": "Rechnungsnummer|Rechnungs-Nr|Rechnung Nr|Belegnummer|Nr.|Facture|Avoir|Invoice",
    "IssueDateTime/DateTimeString": "Rechnungsdatum|Belegdatum|Datum|vom|Date de facture|Date",
    "OccurrenceDateTime/DateTimeString": "Leistungsdatum|Lieferdatum|Date de livraison|Delivery date",
    "DueDateDateTime/DateTimeString": "Fälligkeitsdatum|Fälligkeit|Fällig|bis|échéance|Due date",
    "InvoiceCurrencyCode": "Währung|Beträge in|Devise|Currency",
    "BuyerReference": "Leitweg-ID|Leitwege-ID|Käuferreferenz|Referenz|Référence|Reference",
    "BuyerOrderReferencedDocument/IssuerAssignedID": "Bestellung|Bestellnummer|Votre référence|Your reference|Order",
    "SellerTradeParty/Name": "Name|Firma|Verkäufer",
    "BuyerTradeParty/Name": "Name|Firma|Käufer",
    "BuyerTradeParty/ID": "Kundennummer|Kunden-Nr|Nummer|Customer",
    "TradeParty/GlobalID": "Globale Nummer|GLN",
    "SpecifiedTaxRegistration/ID": "Steuernummer|Steuernr|USt.-Id.-Nr|USt.-Identnr|USt-IdNr|USt-ID|TVA|VAT",
    "PersonName": "Ansprechpartner|Kontakt|Contact",
    "TelephoneUniversalCommunication/CompleteNumber": "Telefon|Tel|Phone",
    "EmailURIUniversalCommunication/URIID": "E-Mail|Email",
    "IBANID": "IBAN",
    "BICID": "BIC",
    "Summation/LineTotalAmount": "Positionssumme|Summe Positionen|Zwischensumme|Subtotal",
    "Summation/ChargeTotalAmount": "Zuschläge|Charges",
    "Summation/AllowanceTotalAmount": "Abschläge|Allowances",
    "Summation/TaxBasisTotalAmount": "Rechnungssumme ohne USt|Nettosumme|Nettobetrag|Netto|Total HT|Net total",
    "Summation/TaxTotalAmount": "Steuerbetrag|Umsatzsteuer|MwSt|Total taxes|Total TVA|Tax",
    "Summation/GrandTotalAmount": "Bruttosumme|Brutto|Gesamtbetrag|Rechnungsbetrag|Total TTC|Total",
    "Summation/TotalPrepaidAmount": "Anzahlungen|Anzahlung|Acompte|Prepaid",
    "Summation/DuePayableAmount": "Zahlbetrag|Fälliger Betrag|Solde à payer|Net à payer|Amount due|Residual",
}
LINE = "IncludedSupplyChainTradeLineItem"
PROSE = ("IncludedNote/Content", "PaymentTerms/Description")


def invoices_in(corpus: Path) -> dict[Path, Truth]:
    files = sorted(file for folder in FOLDERS for file in (corpus / folder).rglob("*.[pP][dD][fF]"))
    return {file: truth_of(_embedded_invoice(file)) for file in files}


def _embedded_invoice(file: Path) -> Element:
    with closing(pypdfium2.PdfDocument(file)) as pdf:
        for attachment in map(pdf.get_attachment, range(pdf.count_attachments())):
            if re.search(r"(?i)(zugferd-invoice|factur-x|xrechnung)\.xml", attachment.get_name()):
                return ElementTree.fromstring(bytes(attachment.get_data()))
    raise LookupError(f"{file} holds no invoice in XML.")


def _value(path: str, text: str) -> Value:
    if path.endswith(("Amount", "Quantity", "Percent")):
        return abs(Decimal(text))
    if path.endswith("DateTimeString"):
        with suppress(ValueError):  # it may be a month or a week
            return date.fromisoformat(text)
    return text


def _values(element: Element, above: str = "") -> Iterator[tuple[str, Value]]:
    path = f"{above}/{element.tag.rpartition('}')[2]}"
    if text := (element.text or "").strip():
        yield path, _value(path, text)
    for child in element:
        yield from _values(child, path)


def truth_of(invoice: Element) -> Truth:
    truth = Truth()
    for path, value in _values(invoice):
        if LINE in path:
            continue
        truth.labels += [Label(tuple(names.split("|")), value) for end, names in LABELS.items() if path.endswith(end)]
        if isinstance(value, Decimal):
            truth.totals.add(value)
        elif path.endswith(PROSE):
            truth.sentences += [part for part in re.split(r"\n|(?<=[a-z]{4}\.) ", str(value)) if len(part.split()) > 5]
    for line in invoice.iterfind(f".//{{*}}{LINE}"):
        name = line.findtext("{*}SpecifiedTradeProduct/{*}Name", "").strip()
        if name and (amount := line.findtext(".//{*}LineTotalAmount")):
            numbers = frozenset(value for _, value in _values(line) if isinstance(value, Decimal))
            truth.items.append(Item(name, abs(Decimal(amount)), numbers))
    return truth
