"""KAR³L chooses which due or new card Anki shows next."""

import sys


def _register_hooks() -> None:
    from aqt import gui_hooks, mw

    from .ui.desktop import Desktop

    desktop = Desktop(mw)
    gui_hooks.top_toolbar_will_set_right_tray_content.append(desktop.indicator.add_to_toolbar)
    gui_hooks.collection_did_load.append(desktop.open_profile)
    gui_hooks.state_will_change.append(desktop.screen_will_change)
    gui_hooks.state_shortcuts_will_change.append(desktop.plan_buttons.add_shortcuts)
    gui_hooks.overview_will_render_bottom.append(desktop.plan_buttons.add_to_overview)
    gui_hooks.deck_browser_will_show_options_menu.append(desktop.extend_deck_menu)
    gui_hooks.reviewer_did_show_question.append(desktop.question_shown)
    gui_hooks.reviewer_did_show_answer.append(desktop.answer_shown)
    gui_hooks.reviewer_will_answer_card.append(desktop.card_graded)
    gui_hooks.operation_did_execute.append(desktop.operation_done)
    gui_hooks.day_did_change.append(desktop.day_changed)
    gui_hooks.sync_did_finish.append(desktop.collection_replaced)
    gui_hooks.collection_did_temporarily_close.append(desktop.collection_replaced)
    gui_hooks.profile_will_close.append(desktop.close_profile)

    hint_key = desktop.hint_key
    gui_hooks.state_shortcuts_will_change.append(hint_key.add_shortcut)
    gui_hooks.webview_will_set_content.append(hint_key.link.add_to_bar)
    gui_hooks.reviewer_did_show_question.append(hint_key.side_shown)
    gui_hooks.reviewer_did_show_answer.append(hint_key.side_shown)
    gui_hooks.webview_did_receive_js_message.append(hint_key.link.clicked)

    why, browsing = desktop.screens.why, desktop.screens.browsing
    gui_hooks.state_will_change.append(why.screen_will_change)
    gui_hooks.state_shortcuts_will_change.append(why.link.add_shortcut)
    gui_hooks.webview_will_set_content.append(why.link.add_to_bar)
    gui_hooks.reviewer_did_show_question.append(why.side_shown)
    gui_hooks.reviewer_did_show_answer.append(why.side_shown)
    gui_hooks.webview_did_receive_js_message.append(why.link.clicked)
    gui_hooks.profile_will_close.append(why.hide)
    gui_hooks.browser_did_fetch_columns.append(browsing.add_column)
    gui_hooks.browser_menus_did_init.append(browsing.add_menu)
    gui_hooks.browser_will_search.append(browsing.will_search)
    gui_hooks.browser_did_search.append(browsing.did_search)
    gui_hooks.browser_did_fetch_row.append(browsing.fill_row)
    gui_hooks.browser_will_show_context_menu.append(browsing.extend_context_menu)
    gui_hooks.operation_did_execute.append(browsing.operation_done)


# Outside `ui`, nothing needs Anki's window, so the rest can be driven on a plain collection.
if getattr(sys.modules.get("aqt"), "mw", None):
    _register_hooks()
