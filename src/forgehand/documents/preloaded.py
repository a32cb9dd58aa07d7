"""Modules that the formats import lazily. The fork server preloads them, so that the workers need not."""

import email.parser
import email.policy
import encodings.cp437  # of the names in a ZIP
import mimetypes
import shutil
import tarfile

import bs4
import chardet
import compressed_rtf
import filetype
import office_oxide
import olefile
import oxmsg.properties
import oxmsg.storage
import pypdfium2
import webencodings

from forgehand.documents.formats import html_text
from forgehand.documents.formats.office.open_xml import powerpoint
from forgehand.documents.formats.office.opendocument import rendering
from forgehand.documents.formats.office.sheets import layout as sheet_layout
from forgehand.documents.formats.office.sheets import xls, xlsb, xlsx
from forgehand.documents.formats.office.word import docx
from forgehand.documents.formats.pdf import page_text
from forgehand.documents.formats.structured import drawio, har, notebook
