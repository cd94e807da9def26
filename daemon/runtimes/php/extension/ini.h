/* Undoes what the `php` command does to the settings of php.ini that are for the web. */
#pragma once

void ini_restore_web_settings(void);
