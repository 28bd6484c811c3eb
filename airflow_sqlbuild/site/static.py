"""The site with all of its content inside the page."""

from collections.abc import Callable

from airflow_sqlbuild.site.bundle import Item
from airflow_sqlbuild.site.content import Compiled, Content
from airflow_sqlbuild.site.page import render_page


def static_page(title: str, items: list[Item], compiled_sql: Callable[[str], str | None]) -> str:
    def compiled(item: Item) -> Compiled:
        sql = compiled_sql(item.id)
        return Compiled(sql.strip()) if sql else Compiled(gap="This node has not been compiled.")

    content = Content(items, compiled)
    details = {key: content.details(key) for key in content.items}
    return render_page({"title": title, "index": content.index(), "details": details})
