import re


def markdown(html: str) -> str:
    import markdownify

    text = markdownify.markdownify(
        html, heading_style="ATX", table_infer_header=True, escape_underscores=False, escape_asterisks=False
    )
    return re.sub(r"\n\s*\n", "\n\n", text).strip()
